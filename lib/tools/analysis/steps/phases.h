// Groups steps into phases by the kernels that they run, such as a prompt and the tokens after it.
#pragma once

#include "core/model/trace.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

// Fills steps.phases, and sets each step's `phase`.
void FindPhases(const model::Trace& trace, Steps& steps);

// Whether one of the two spends most of its GPU time on launches that the other makes too. A step
// that does some extra work is therefore still in the phase of the others.
bool AreOnePhase(const Phase& a, const Phase& b);

}  // namespace gpuscope::analysis
