// Follows allocations and frees, and says how much memory each one added or gave back.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/format/records.h"

namespace gpuscope::model {

// Memory of one kind in one place.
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
  // The row of records.memory that allocated it; kEarlierEvent if an earlier Replay saw that.
  uint32_t allocation;
};
inline constexpr uint32_t kEarlierEvent = UINT32_MAX;

struct MemoryHistory {
  std::vector<MemoryAccount> accounts;  // with their bytes before the first change
  std::vector<MemoryChange> changes;    // in time order
  uint64_t unmatched_frees = 0;         // of memory allocated before recording began
  uint64_t not_followed = 0;            // allocations past the ledger's limit
};

class MemoryLedger {
 public:
  explicit MemoryLedger(size_t max_live = SIZE_MAX) : max_live_(max_live) {}

  // Goes on from where the last call left off. Sorts records.memory.
  MemoryHistory Replay(format::Records& records);

 private:
  struct Allocation {
    int64_t bytes;
    uint32_t account;
    uint32_t references;  // VMM: handles and mappings
    uint64_t event_number;
  };
  using Key = std::pair<uint64_t, uint64_t>;  // an address space, and a place in it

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
  // A handle's value can be reused while its memory is still mapped, so VMM memory is numbered.
  uint64_t last_vmm_number_ = 0;
  absl::flat_hash_map<uint64_t, uint64_t> vmm_by_handle_;
  absl::btree_map<uint64_t, uint64_t> vmm_by_address_;
};

}  // namespace gpuscope::model
