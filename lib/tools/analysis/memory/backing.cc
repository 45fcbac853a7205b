#include "tools/analysis/memory/backing.h"

#include <iterator>
#include <optional>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"

namespace gpuscope::analysis {
namespace {

// The addresses that CUDA has handed out.
class AddressMap {
 public:
  // `allocated` is the event's account if the event is an allocation that the ledger recorded, and
  // otherwise null.
  void Apply(const format::MemoryEvent& event, const model::MemoryAccount* allocated) {
    const bool vmm = event.kind == pb::MEMORY_VMM || event.kind == pb::MEMORY_VMM_HOST;
    if (allocated != nullptr) {
      const Backing backing{allocated->kind, allocated->device};
      if (vmm) {
        handles_[event.handle] = backing;
      } else {
        regions_[event.address] = {event.bytes, backing};
      }
    } else if (event.action == pb::MEMORY_MAP) {
      regions_[event.address] = {event.bytes, handles_[event.handle]};
    } else if (event.action == pb::MEMORY_UNMAP) {
      auto region = regions_.lower_bound(event.address);
      while (region != regions_.end() && region->first - event.address < event.bytes) {
        region = regions_.erase(region);
      }
    } else if (event.action == pb::MEMORY_FREE && !vmm) {
      regions_.erase(event.address);
    }
  }

  std::optional<Backing> Find(uint64_t address) const {
    const auto after = regions_.upper_bound(address);
    if (after == regions_.begin()) return std::nullopt;
    const auto& [start, region] = *std::prev(after);
    if (address - start >= region.bytes) return std::nullopt;
    return region.backing;
  }

 private:
  struct Region {
    uint64_t bytes;
    Backing backing;
  };

  absl::btree_map<uint64_t, Region> regions_;
  absl::flat_hash_map<uint64_t, Backing> handles_;
};

}  // namespace

std::vector<Backing> FindBackings(const model::Trace& trace) {
  const std::vector<format::MemoryEvent>& events = trace.records.memory;
  std::vector<const model::MemoryAccount*> allocated(events.size());
  for (const model::MemoryChange& change : trace.memory.changes) {
    if (change.allocation == model::kEarlierEvent) continue;
    allocated[change.allocation] = &trace.memory.accounts[change.account];
  }
  const bool imported = !trace.state.imported_from().empty();
  std::vector<Backing> backings(events.size());
  AddressMap addresses;
  for (size_t row = 0; row < events.size(); ++row) {
    const format::MemoryEvent& event = events[row];
    if (event.kind != pb::MEMORY_TRACKED) {
      addresses.Apply(event, allocated[row]);
      continue;
    }
    // A framework's allocator names its device; TrackAlloc does not.
    const uint32_t device = imported || event.pool_bytes != 0 ? event.device : format::kNoId;
    backings[row] = addresses.Find(event.address).value_or(Backing{pb::MEMORY_UNKNOWN, device});
  }
  return backings;
}

}  // namespace gpuscope::analysis
