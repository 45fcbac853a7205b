// Finds steps from the order of launches alone, in a program that neither marks them nor waits for
// the GPU in each.
#pragma once

#include "core/model/trace.h"
#include "tools/analysis/steps/candidate.h"
#include "tools/analysis/steps/launches.h"

namespace gpuscope::analysis {

// A step for each launch of a graph, or for each round of several graphs. Empty unless graphs run
// most of the GPU work.
Candidate FindGraphSteps(const model::Trace& trace, const Launches& launches);

// A step for each turn of the longest sequence of launches that repeats. A program that runs one
// loop after another gets the turns of each.
Candidate FindRepeatedSteps(const model::Trace& trace, const Launches& launches);

}  // namespace gpuscope::analysis
