#include "core/events/graph_topology.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/format/graph_edges.h"

namespace gpuscope::events {
namespace {

template <class Value>
void SortAndDeduplicate(std::vector<Value>& values) {
  absl::c_sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

size_t GraphTopology::Graph::MemoryBytes() const {
  return 2 * sizeof(Graph) + edges.capacity() * sizeof(Edge) +
         empty_nodes.capacity() * sizeof(uint32_t);
}

// CUPTI's header does not settle which end of an edge waits for the other. In a captured graph it
// is always the later node, so the order of the ends matters only in that it must not vary.
bool GraphTopology::Graph::AddEdge(uint32_t node, uint32_t other) {
  if (node == other || names_later_node_first.value_or(node > other) != (node > other))
    return false;
  names_later_node_first = node > other;
  const Edge edge(std::max(node, other), std::min(node, other));
  if (edge.first != edge.second + 1 || edge.second > chain_end) {
    edges.push_back(edge);
  } else {
    chain_end = std::max(chain_end, edge.first);
  }
  return true;
}

// A clone may or may not have callbacks for its own edges, which then only repeat these.
void GraphTopology::Graph::CopyShapeOf(const Graph& original) {
  nodes = std::max(nodes, original.nodes);
  chain_end = original.chain_end;
  edges = original.edges;
  empty_nodes = original.empty_nodes;
  names_later_node_first = original.names_later_node_first;
}

std::vector<GraphTopology::Edge> GraphTopology::Graph::EdgesBetweenOperations() const {
  std::vector<Edge> all = edges;
  for (uint32_t node = 1; node <= chain_end; ++node) all.emplace_back(node, node - 1);
  SortAndDeduplicate(all);
  // What waits for an empty node waits for the operations that the empty node waits for.
  absl::btree_map<uint32_t, std::vector<uint32_t>> behind_empty;
  for (const uint32_t node : empty_nodes) behind_empty[node];
  std::vector<Edge> kept;
  size_t room = 4 * all.size() + 64;
  for (const auto& [node, earlier] : all) {
    const auto from = behind_empty.find(earlier);
    const std::vector<uint32_t> awaited =
        from == behind_empty.end() ? std::vector{earlier} : from->second;
    if (awaited.size() > room) return {};
    room -= awaited.size();
    if (const auto to = behind_empty.find(node); to != behind_empty.end()) {
      to->second.insert(to->second.end(), awaited.begin(), awaited.end());
    } else {
      for (const uint32_t predecessor : awaited) kept.emplace_back(node, predecessor);
    }
  }
  SortAndDeduplicate(kept);
  bool is_chain = kept.size() + behind_empty.size() + 1 == nodes;
  for (size_t i = 1; i < kept.size(); ++i) is_chain &= kept[i].second == kept[i - 1].first;
  if (is_chain) kept.clear();
  return kept;
}

bool GraphTopology::ApplyTo(Graph& graph, const Change& change) const {
  const uint32_t id = format::GraphOfNode(change.node);
  const uint32_t other_id = format::GraphOfNode(change.other);
  const uint32_t position = format::PositionOfNode(change.node);
  const uint32_t other_position = format::PositionOfNode(change.other);
  if (change.dropped != graph.dropped) return false;
  if (change.kind == EventKind::kGraphEdgeCreated) {
    return other_id == id && graph.AddEdge(position, other_position);
  }
  if (change.kind == EventKind::kGraphNodeCreated) {
    graph.nodes = std::max(graph.nodes, position + 1);
    if (change.work == NodeWork::kNone) graph.empty_nodes.push_back(position);
    return change.work != NodeWork::kOtherGraph;
  }
  if (position != other_position || other_id == id) return false;
  if (graph.source != 0) return graph.source == other_id;
  const auto source = graphs_.find(other_id);
  if (source == graphs_.end() || source->second.dropped != change.dropped ||
      destroyed_.contains(other_id)) {
    return false;
  }
  graph.source = other_id;
  graph.CopyShapeOf(source->second);
  return true;
}

void GraphTopology::Apply(const Change& change) {
  const uint32_t id = format::GraphOfNode(change.node);
  auto found = graphs_.find(id);
  if (change.kind == EventKind::kGraphNodeDestroyed ||
      change.kind == EventKind::kGraphEdgeDestroyed) {
    if (found != graphs_.end()) destroyed_.insert(id);
    return;
  }
  if (found == graphs_.end()) {
    // Only a graph that is seen from its first node on can be known whole.
    if (change.kind == EventKind::kGraphEdgeCreated || format::PositionOfNode(change.node) != 0)
      return;
    found = graphs_.try_emplace(id).first;
    found->second.dropped = change.dropped;
  } else {
    bytes_ -= found->second.MemoryBytes();
  }
  const bool is_known = ApplyTo(found->second, change);
  bytes_ += found->second.MemoryBytes();
  // One huge graph must not push out all the others.
  if (!is_known || found->second.MemoryBytes() > budget_bytes_ / 2) Forget(id);
  while (bytes_ > budget_bytes_) {
    Forget(destroyed_.empty() ? graphs_.begin()->first : *destroyed_.begin());
  }
}

void GraphTopology::Forget(uint32_t graph) {
  if (const auto entry = graphs_.extract(graph)) bytes_ -= entry.mapped().MemoryBytes();
  destroyed_.erase(graph);
}

void GraphTopology::Restate(uint64_t node, Batch& batch) {
  const uint32_t id = format::GraphOfNode(node);
  const auto found = graphs_.find(id);
  if (found == graphs_.end()) return;
  Graph& graph = found->second;
  if (std::exchange(graph.generation, batch.generation) == batch.generation) return;
  // An executable graph is a clone. If that was not seen, neither may its edges have been.
  if (graph.source == 0 || (graph.edges.empty() && graph.chain_end + 1 == graph.nodes)) return;
  for (const auto& [later, earlier] : graph.EdgesBetweenOperations()) {
    batch.records.graph_edges.push_back({format::NodeAt(id, later), format::NodeAt(id, earlier)});
  }
}

}  // namespace gpuscope::events
