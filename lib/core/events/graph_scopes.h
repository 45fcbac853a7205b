// Remembers which scopes were open when each graph node was captured, and their arguments. It
// also feeds the graphs' topology, which needs the same events in the same order.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/base/loss.h"
#include "core/events/batch.h"
#include "core/events/event.h"
#include "core/events/graph_topology.h"
#include "core/events/graph_updates.h"
#include "core/events/scope_rows.h"

namespace gpuscope::events {

class GraphScopes {
 public:
  GraphScopes(size_t budget_bytes, base::LossCounters& losses)
      : budget_bytes_(budget_bytes),
        losses_(losses),
        updates_(budget_bytes / 8),
        topology_(budget_bytes / 4) {}

  // Queues a kGraphNode* or kGraphEdge* event. `open_scopes`, outermost first, is for
  // kGraphNodeCreated.
  void Enqueue(const EventHeader& event, const std::vector<ScopeView>& open_scopes);
  // Takes a kGraphUpdated event, and its widened correlation id.
  void NoteUpdate(const EventHeader& event, uint64_t correlation);

  // Applies the queued events older than `ticks` in time order: one thread may capture a graph and
  // another instantiate it, and threads are read one after the other.
  void ApplyBefore(uint64_t ticks);

  // Call before the events of each block, so that a long pass cannot fill the queue. Every event
  // from before `complete_ticks` has been queued.
  void KeepQueueWithinBudget(uint64_t complete_ticks);

  // Sets capture_path and capture_arguments for the node, as of the launch with that correlation
  // id. They stay 0 if the node has no scopes, or was never seen. Also gives the batch the edges of
  // the node's graph.
  void Describe(uint64_t node, uint64_t correlation, Batch& batch, format::Shape& shape);

 private:
  // One scope, with those around it. The nodes and the inner scopes of one run share it.
  struct Captured {
    bool IsSameAs(const ScopeView& scope) const;

    std::shared_ptr<Captured> outer;
    std::string name;
    std::string argument_bytes;
    uint16_t depth = 0;
    bool around_capture = false;
    bool has_inner_arguments = false;  // of it or an outer scope that began inside the capture
    uint64_t generation = 0;           // Batch::generation for which the two ids are valid
    uint32_t path = 0;
    uint32_t arguments = 0;
  };
  using Nodes = absl::btree_map<uint64_t, std::shared_ptr<Captured>>;  // ids grow: oldest first
  struct Change : GraphTopology::Change {
    uint64_t ticks;
    std::shared_ptr<Captured> scopes;
  };

  std::shared_ptr<Captured> Share(const std::vector<ScopeView>& scopes);
  bool ExtendLastChain(const ScopeView& scope);
  std::shared_ptr<Captured> Find(uint64_t node) const;
  void Apply(Change& change);
  void KeepWithinBudget();
  static void AddToBatch(Captured& innermost, Batch& batch);

  const size_t budget_bytes_;
  base::LossCounters& losses_;
  size_t scope_bytes_ = 0;  // declared first: the deleter of each Captured subtracts from it
  std::vector<std::shared_ptr<Captured>> last_chain_;  // outermost first
  std::vector<Change> queued_;
  Nodes live_;
  Nodes destroyed_;  // kept while there is room, since their last replay's records may be late
  uint64_t highest_node_ = 0;
  uint64_t highest_evicted_node_ = 0;
  GraphUpdates updates_;
  GraphTopology topology_;
  bool ids_give_positions_ = true;
};

}  // namespace gpuscope::events
