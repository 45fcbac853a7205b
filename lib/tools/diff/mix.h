// Allows for steps that differ by design, such as a prompt and a token, or a batch of 4 and one of
// 32. Such differences are no noise, and a different mix of such steps is no change in speed.
#pragma once

#include <optional>
#include <string>
#include <vector>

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
  // If some classes are on one side only: the ratio of the times of the others, or nothing if those
  // are too few.
  bool has_lone_classes = false;
  std::optional<double> shared_ratio;
};

// A class is the units of one phase that have the same values of the arguments that explain their
// times. Unless `reweight` is set, each trace keeps its own mean.
EqualMix LevelMix(const std::vector<const UnitSeries*>& before,
                  const std::vector<const UnitSeries*>& after, bool reweight);

}  // namespace gpuscope::diff
