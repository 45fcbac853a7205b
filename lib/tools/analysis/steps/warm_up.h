// Finds where warm-up ends. A slow start alone is no warm-up, since it may be a prompt or a fault:
// the trace must also show one-off work, such as loading.
#pragma once

#include "core/model/trace.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

// Marks the warm-up steps, and sets the prologue and the steady time. The steps have been tiled,
// and have their phases.
void FindSteadyTime(const model::Trace& trace, Steps& steps);

}  // namespace gpuscope::analysis
