// Remembers the graph from which each executable graph was updated, and since when. The records of
// a replay arrive long after its launch, often after several more updates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/btree_map.h"

namespace gpuscope::events {

class GraphUpdates {
 public:
  // Graph ids are never 0.
  static constexpr uint32_t kUnknownGraph = 0;

  explicit GraphUpdates(size_t budget_bytes) : max_updates_(budget_bytes / kUpdateBytes) {}

  // `correlation` is that of the updating call.
  void Add(uint32_t executable, uint32_t source, uint64_t correlation);
  // Any of the graphs up to this one may have been updated.
  void AddUnknown(uint32_t last_executable);

  // The source of the last update before the launch with that correlation id. It is kUnknownGraph
  // if there may have been one, and nothing if there was none.
  std::optional<uint32_t> SourceAt(uint32_t executable, uint64_t correlation) const;

  size_t MemoryBytes() const { return sources_.size() * kUpdateBytes; }

 private:
  static constexpr size_t kUpdateBytes = 48;

  void MakeRoom();

  const size_t max_updates_;
  absl::btree_map<std::pair<uint32_t, uint64_t>, uint32_t> sources_;  // by graph and correlation
  uint64_t complete_from_correlation_ = 1;  // a launch whose id is 0 has no known place
  uint32_t last_unknown_executable_ = 0;
};

}  // namespace gpuscope::events
