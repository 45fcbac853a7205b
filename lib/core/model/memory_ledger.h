// Matches frees with allocations, and turns them into a history of live memory.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/format/records.h"

namespace gpuscope::model {

// The live memory of one kind on one device, on the host, or in one tracked allocator.
struct MemoryAccount {
  pb::MemoryKind kind = pb::MEMORY_UNKNOWN;
  uint32_t device = format::kNoId;  // kNoId for host memory and for tracked allocators
  std::string allocator;
  int64_t bytes = 0;
};

struct MemoryChange {
  int64_t time_ns;
  int64_t bytes;  // negative for a free
  uint32_t account;
  bool frees;
  // The row of records.memory that made the allocation; kEarlierEvent if an earlier Replay saw it.
  uint32_t allocation;
};
inline constexpr uint32_t kEarlierEvent = UINT32_MAX;

struct MemoryHistory {
  std::vector<MemoryAccount> accounts;  // with their bytes before the first change
  std::vector<MemoryChange> changes;    // in time order
  uint64_t unmatched_frees = 0;         // of memory allocated before recording began
  uint64_t dropped_allocations = 0;     // allocations past the ledger's limit
};

class MemoryLedger {
 public:
  explicit MemoryLedger(size_t max_live = SIZE_MAX) : max_live_(max_live) {}

  // Applies records.memory, which it sorts, on top of the events of earlier calls.
  MemoryHistory Replay(format::Records& records);

 private:
  struct Allocation {
    int64_t bytes;
    uint32_t account;
    uint32_t references;  // VMM: handles and mappings
    uint64_t event_number;
  };
  using Key = std::pair<uint64_t, uint64_t>;  // an address space, and an address or number in it

  void Apply(const format::MemoryEvent& event, absl::string_view allocator);
  void ApplyVmm(const format::MemoryEvent& event);
  bool Allocate(Key key, const format::MemoryEvent& event, absl::string_view allocator);
  bool DropReference(Key key, int64_t time_ns);
  uint32_t AccountOf(const format::MemoryEvent& event, absl::string_view allocator);

  uint32_t RowOf(const Allocation& allocation) const;

  const size_t max_live_;
  MemoryHistory history_;
  std::vector<MemoryAccount> accounts_;
  absl::flat_hash_map<std::tuple<int, uint32_t, std::string>, uint32_t> account_ids_;
  absl::flat_hash_map<Key, Allocation> live_;
  uint64_t live_bytes_ = 0;
  // Events are numbered across calls of Replay.
  uint64_t first_event_number_ = 0;
  uint64_t event_number_ = 0;
  // A VMM handle's value can be reused while its memory is still mapped, so each VMM allocation
  // gets a number of its own. The two maps lead to that number.
  uint64_t last_vmm_number_ = 0;
  absl::flat_hash_map<uint64_t, uint64_t> vmm_by_handle_;
  absl::btree_map<uint64_t, uint64_t> vmm_by_address_;
};

}  // namespace gpuscope::model
