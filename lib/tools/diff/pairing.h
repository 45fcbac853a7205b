// Chooses the units of the two sides so that they stand for the same work. Each trace finds its
// steps alone, so one may have found a layer and the other a whole pass.
#pragma once

#include <cstdint>

#include "tools/diff/side.h"

namespace gpuscope::diff {

// Whether two sides launch the kernels that they share equally often.
enum class WorkMatch : uint8_t { kEqual, kDiffers, kUnknown };

struct Pairing {
  // The units of one side, and how many of them make up what is compared.
  struct Units {
    Basis basis = Basis::kWholeRun;
    double count = 1;
  };

  Basis basis = Basis::kWholeRun;
  Units before, after;
  WorkMatch whole_runs = WorkMatch::kUnknown;
  bool may_be_layers = false;
  bool share_no_kernels = false;  // so nothing confirms that the units are the same
  // Each kernel is launched this many times as often in an after step; 0 if they differ in that.
  double launch_factor = 0;
  bool has_equal_counts = false;  // both sides ran about as many steps
  bool steps_differ = false;      // both sides have steps, but not the same ones
};

// If no unit of one side matches one of the other, the basis is the whole run. If the runs then did
// the same work, a side's time is that of all its steps, which leaves out warm-up and gives an
// interval.
Pairing ChoosePairing(const Side& before, const Side& after);

}  // namespace gpuscope::diff
