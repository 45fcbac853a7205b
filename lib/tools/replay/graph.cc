#include "tools/replay/graph.h"

#include <numeric>
#include <utility>

namespace gpuscope::replay {
namespace {

void SortEdges(Graph& graph) {
  graph.first_edge.assign(graph.tasks.size() + 1, 0);
  for (const Edge& edge : graph.edges) {
    if (edge.from != kNoTask) ++graph.first_edge[edge.to + 1];
  }
  std::partial_sum(graph.first_edge.begin(), graph.first_edge.end(), graph.first_edge.begin());
  std::vector<uint32_t> next = graph.first_edge;
  std::vector<Edge> sorted(graph.first_edge.back());
  for (const Edge& edge : graph.edges) {
    if (edge.from != kNoTask) sorted[next[edge.to]++] = edge;
  }
  graph.edges = std::move(sorted);
}

}  // namespace

// A depth-first search that lists each task after all that it depends on.
void Graph::Finish() {
  SortEdges(*this);
  enum Visit : uint8_t { kNew, kOpen, kListed };
  std::vector<Visit> visits(tasks.size(), kNew);
  std::vector<std::pair<uint32_t, uint32_t>> open;  // a task, and the next of its edges
  bool has_cycles = false;
  order.clear();
  order.reserve(tasks.size());
  const auto enter = [&](uint32_t task) {
    visits[task] = kOpen;
    open.emplace_back(task, EdgesBegin(task));
  };
  for (uint32_t root = 0; root < tasks.size(); ++root) {
    if (visits[root] == kNew) enter(root);
    while (!open.empty()) {
      auto& [task, next] = open.back();
      if (next == EdgesEnd(task)) {
        visits[task] = kListed;
        order.push_back(task);
        open.pop_back();
      } else if (Edge& edge = edges[next++]; visits[edge.from] == kNew) {
        enter(edge.from);
      } else if (visits[edge.from] == kOpen) {
        edge.from = kNoTask;
        tasks[edge.to].pinned = has_cycles = true;
      }
    }
  }
  if (has_cycles) SortEdges(*this);
}

}  // namespace gpuscope::replay
