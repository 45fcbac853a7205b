// Replays of an executable graph.
#pragma once

#include "core/completion.h"
#include "core/machine.h"

namespace sim {

// A host node waits for all nodes that were captured before it, and holds up all later ones.
Completion LaunchGraph(Transaction& machine, Graph& executable, Stream& stream);

}  // namespace sim
