// Finds a program's loop without its marks: from its waits, or else from its launches.
#pragma once

#include "core/model/trace.h"
#include "tools/analysis/steps/candidate.h"
#include "tools/analysis/steps/launches.h"

namespace gpuscope::analysis {

// Each result is empty if the trace shows no such loop.
Candidate FindUnmarkedLoop(const model::Trace& trace, const Launches& launches);

// Uses only the waits, which is much cheaper.
Candidate FindLoopOfWaits(const model::Trace& trace, const Launches& launches);

}  // namespace gpuscope::analysis
