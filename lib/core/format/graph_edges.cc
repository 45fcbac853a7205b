#include "core/format/graph_edges.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"

namespace gpuscope::format {

void SortEdges(std::vector<GraphEdge>& edges) {
  const auto key = [](const GraphEdge& edge) { return std::pair(edge.node, edge.predecessor); };
  absl::c_sort(edges, [&](const auto& a, const auto& b) { return key(a) < key(b); });
  const auto same = [&](const auto& a, const auto& b) { return key(a) == key(b); };
  edges.erase(std::unique(edges.begin(), edges.end(), same), edges.end());
}

std::vector<GraphEdge> EdgesOfOperations(const std::vector<GraphEdge>& edges,
                                         const std::vector<Operation>& operations) {
  if (edges.empty()) return {};
  absl::flat_hash_set<uint32_t> graphs;
  for (const Operation& operation : operations) {
    if (operation.graph_node != 0) graphs.insert(GraphOfNode(operation.graph_node));
  }
  std::vector<GraphEdge> kept;
  for (const GraphEdge& edge : edges) {
    if (graphs.contains(GraphOfNode(edge.node))) kept.push_back(edge);
  }
  SortEdges(kept);
  return kept;
}

}  // namespace gpuscope::format
