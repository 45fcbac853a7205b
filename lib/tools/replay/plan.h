// A graph with an edit applied: the durations and edges that a replay runs.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "tools/replay/edit.h"
#include "tools/replay/graph.h"

namespace gpuscope::replay {

struct Plan {
  static constexpr double kCut = -std::numeric_limits<double>::infinity();  // as an edge's lag

  // `source` must outlive the plan.
  explicit Plan(const Graph& source, const Edit& edit = {}, Outlook outlook = Outlook::kLikely);

  // Calls `visit(edge, lag_ns)` for each edge into `task`.
  template <class Visitor>
  void ForEachEdge(uint32_t task, Visitor visit) const {
    for (uint32_t i = graph->EdgesBegin(task); i < graph->EdgesEnd(task); ++i) {
      if (lags_ns[i] != kCut) visit(graph->edges[i], lags_ns[i]);
    }
    if (added.empty()) return;
    for (uint32_t i = last_added[task]; i != kNoTask; i = added[i].previous)
      visit(added[i], added[i].lag_ns);
  }

  // The graph must already have a path from `from` to `to`, so that its order still holds.
  void AddEdge(uint32_t from, uint32_t to, EdgeKind kind, double lag_ns);

  struct AddedEdge : Edge {
    uint32_t previous;  // into the same task
  };

  const Graph* graph;
  std::vector<double> durations_ns;  // by task
  std::vector<double> lags_ns;       // by edge
  std::vector<AddedEdge> added;
  std::vector<uint32_t> last_added;  // by task
};

}  // namespace gpuscope::replay
