// Prices the parts that made some runs slow.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

struct SlowPartOfRun {
  Occurrence run;
  PartChange part;  // only its kind, name and scope are used
  int64_t excess_ns = 0;
};

struct PartsFix {
  replay::Prediction gain;
  replay::Edit edit;  // empty if no replay covers the runs
};

// The tasks that make up the parts, by run. The runs are in order of time.
std::vector<std::vector<uint32_t>> TasksOfParts(const Pricer& pricer,
                                                const std::vector<SlowPartOfRun>& runs);

// The gain if each part took its typical time. If a run lies in no step that is replayed, as when a
// snapshot cuts it off, the gain is the parts' excess, with a range down to zero.
PartsFix PriceSlowParts(const Pricer& pricer, const std::vector<SlowPartOfRun>& runs);

}  // namespace gpuscope::analysis
