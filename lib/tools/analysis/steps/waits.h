// Finds steps from the calls in which the host waits for the GPU, and from those calls' stacks.
#pragma once

#include "absl/strings/string_view.h"
#include "core/model/trace.h"
#include "tools/analysis/steps/candidate.h"
#include "tools/analysis/steps/launches.h"

namespace gpuscope::analysis {

// A step for each time that the host launches kernels and then waits. If a step holds several
// waits, it ends with the one that recurs once in it. Only the waits of `thread` count, or with
// kNoId those of all threads.
Candidate FindWaitSteps(const model::Trace& trace, const Launches& launches, uint32_t thread);

// A step for each call of a native function, as far as the stacks of CUDA calls show those calls.
Candidate FindNativeFunctionSteps(const model::Trace& trace, const Launches& launches,
                                  absl::string_view function);

}  // namespace gpuscope::analysis
