// Remembers which scopes were open when each graph node was captured.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/base/loss.h"
#include "core/events/batch.h"
#include "core/events/event.h"

namespace gpuscope::events {

class GraphScopes {
 public:
  GraphScopes(size_t budget_bytes, base::LossCounters& losses)
      : budget_bytes_(budget_bytes), losses_(losses) {}

  // Queues a kGraphNode* event. `open_scopes`, outermost first, is for kGraphNodeCreated.
  void Enqueue(const EventHeader& event, const std::vector<absl::string_view>& open_scopes);

  // Applies the queued events older than `ticks` in time order: one thread may capture a graph and
  // another instantiate it, and threads are read one after the other.
  void ApplyBefore(uint64_t ticks);

  // Call before the events of each block, so that a long pass cannot fill the queue. Every event
  // from before `complete_ticks` has been queued.
  void KeepQueueWithinBudget(uint64_t complete_ticks);

  // The node's path in batch.records.paths; 0 if it has none, or was never seen.
  uint32_t PathOf(uint64_t node, Batch& batch);

 private:
  struct Names {
    std::vector<std::string> names;
    uint64_t generation = 0;  // Batch::generation for which `path` is valid
    uint32_t path = 0;
  };
  using Nodes = absl::btree_map<uint64_t, std::shared_ptr<Names>>;  // ids grow: oldest first
  struct Change {
    uint64_t ticks;
    uint64_t node;
    uint64_t original;
    EventKind kind;
    std::shared_ptr<Names> names;
  };

  std::shared_ptr<Names> ShareNames(const std::vector<absl::string_view>& names);
  std::shared_ptr<Names> Find(uint64_t node) const;
  void Apply(Change& change);
  void KeepWithinBudget();

  const size_t budget_bytes_;
  base::LossCounters& losses_;
  size_t name_bytes_ = 0;  // declared first: the deleter of each Names below subtracts from it
  std::shared_ptr<Names> last_shared_;
  std::vector<Change> queued_;
  Nodes live_;
  Nodes destroyed_;  // kept while there is room, since their last replay's records may be late
};

}  // namespace gpuscope::events
