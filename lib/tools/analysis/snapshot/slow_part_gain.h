// Prices the part of a slow run that grew most.
#pragma once

#include "tools/analysis/prediction/pricer.h"
#include "tools/analysis/snapshot/slow_run.h"

namespace gpuscope::analysis {

// The gain if that part took its typical time. If the run lies in no step that is replayed, as when
// the snapshot cuts it off, the gain is the part's excess, with a range down to zero.
replay::Prediction PriceSlowPart(const Pricer& pricer, const SlowRun& run);

}  // namespace gpuscope::analysis
