// Times the steps so that they tile the run: each lasts until the next one starts.
#pragma once

#include "core/model/trace.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

// Sorts steps.all, gives each call its step, and sets each step's `time`, `whole` and `lacks_gap`,
// and steps.waiting.
void TileSteps(const model::Trace& trace, Steps& steps);

}  // namespace gpuscope::analysis
