// Allows for steps that differ by design, such as a prompt and a token, or a batch of 4 and one of
// 32. Such differences are no noise, and a different mix of such steps is no change in speed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/diff/pairing.h"
#include "tools/diff/units.h"

namespace gpuscope::diff {

// The times of one trace's units, less the differences between classes of units. Their mean is what
// the trace would take with the mix of the before side.
struct LevelledTimes {
  std::vector<double> times_ns;
  double extra_variance_ns2 = 0;  // of the mean, for classes of one unit, which show no noise
};

struct EqualMix {
  std::vector<LevelledTimes> before, after;  // by trace
  bool is_reweighted = false;                // the mixes differ enough to move a mean
  std::vector<std::string> differing_loads;  // the arguments whose values the sides do not share
  bool has_lone_classes = false;             // some classes are on one side only
  bool has_unexplained_shift = false;        // the mixes differ, and the program may be why
  // The ratio of the times of the classes that both sides have, for an equal mix of them. Nothing
  // if those are too few.
  std::optional<double> shared_ratio;
};

// A class is the units of one phase that have the same values of the arguments that explain their
// times. A different mix is taken out only if the load explains it: those arguments differ, or the
// run is longer and has more steps of just its main class. Whole runs always keep their own means.
EqualMix LevelMix(const std::vector<const UnitSeries*>& before,
                  const std::vector<const UnitSeries*>& after, const Pairing& pairing);

}  // namespace gpuscope::diff
