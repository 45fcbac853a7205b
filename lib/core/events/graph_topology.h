// Remembers the edges of each graph, and restates them in the batches that have its operations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "core/events/batch.h"
#include "core/events/event.h"

namespace gpuscope::events {

// A graph is forgotten as soon as one of its edges may be missing or wrong.
class GraphTopology {
 public:
  // What it needs of a kGraphNode* or kGraphEdge* event.
  struct Change {
    uint64_t node;
    uint64_t other;    // the original of a clone, or the other end of an edge
    uint32_t dropped;  // how many such events the process had dropped by then
    EventKind kind;
    NodeWork work;  // for kGraphNodeCreated
  };

  explicit GraphTopology(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  // Changes must come in order of time.
  void Apply(const Change& change);
  void Forget(uint32_t graph);

  // Adds the edges of the node's graph to the batch, unless it has them or they form a chain.
  void Restate(uint64_t node, Batch& batch);

  size_t MemoryBytes() const { return bytes_; }

 private:
  // Nodes are known by their positions.
  using Edge = std::pair<uint32_t, uint32_t>;  // a node, and an earlier one
  struct Graph {
    size_t MemoryBytes() const;
    bool AddEdge(uint32_t node, uint32_t other);
    void CopyShapeOf(const Graph& original);
    // Between nodes that have operations; none if they form a chain, or are too many.
    std::vector<Edge> EdgesBetweenOperations() const;

    uint32_t nodes = 0;
    // Most graphs are one chain, which so takes no memory: each node up to this one follows the
    // node before it.
    uint32_t chain_end = 0;
    std::vector<Edge> edges;            // the others
    std::vector<uint32_t> empty_nodes;  // those that have no operation
    std::optional<bool> names_later_node_first;
    uint32_t source = 0;  // the graph that it is a clone of
    uint32_t dropped = 0;
    uint64_t generation = 0;  // of the last batch that got its edges
  };

  // Returns false if the graph is no longer known for sure.
  bool ApplyTo(Graph& graph, const Change& change) const;

  const size_t budget_bytes_;
  size_t bytes_ = 0;
  absl::btree_map<uint32_t, Graph> graphs_;  // ids grow: oldest first
  // Those that have lost a node or an edge. They are kept while there is room, since the records of
  // their last replay may be late.
  absl::btree_set<uint32_t> destroyed_;
};

}  // namespace gpuscope::events
