// Chooses what a replay covers: all of a trace's steady time, or a bounded sample of a long one.
#pragma once

#include "tools/analysis/context.h"
#include "tools/replay/graph.h"

namespace gpuscope::analysis {

// The graph has no spans if the trace has no steady GPU work.
replay::Graph BuildReplayGraph(const AnalysisContext& context);

}  // namespace gpuscope::analysis
