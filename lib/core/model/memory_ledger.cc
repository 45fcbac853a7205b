#include "core/model/memory_ledger.h"

#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/model/sorting.h"

namespace gpuscope::model {
namespace {

// Each tracked allocator has an address space of its own: kFirstAllocator plus its account.
enum AddressSpace : uint64_t { kCudaAddresses, kVmmNumbers, kFirstAllocator };

// Far beyond any machine, and low enough that no sum overflows.
constexpr uint64_t kMaxLiveBytes = uint64_t{1} << 60;

bool IsVmm(const format::MemoryEvent& event) {
  return event.kind == pb::MEMORY_VMM || event.kind == pb::MEMORY_VMM_HOST;
}

bool IsOnDevice(uint8_t kind) {
  return kind != pb::MEMORY_PAGEABLE && kind != pb::MEMORY_PINNED && kind != pb::MEMORY_VMM_HOST &&
         kind != pb::MEMORY_TRACKED;
}

}  // namespace

MemoryHistory MemoryLedger::Replay(format::Records& records) {
  SortRows(records.memory, [](const auto& a, const auto& b) {
    return std::tie(a.time_ns, a.correlation) < std::tie(b.time_ns, b.correlation);
  });
  // CUPTI may or may not give a VMM call an allocation record of its own.
  absl::flat_hash_set<uint64_t> vmm_calls;
  for (const format::MemoryEvent& event : records.memory) {
    if (IsVmm(event) && event.correlation != 0) vmm_calls.insert(event.correlation);
  }
  history_ = {accounts_, {}, 0, 0};
  first_event_number_ = event_number_;
  for (const format::MemoryEvent& event : records.memory) {
    if (IsVmm(event)) {
      ApplyVmm(event);
    } else if (!vmm_calls.contains(event.correlation)) {
      Apply(event, records.strings[event.allocator]);
    }
    ++event_number_;
  }
  return std::move(history_);
}

uint32_t MemoryLedger::AccountOf(const format::MemoryEvent& event, absl::string_view allocator) {
  MemoryAccount account{static_cast<pb::MemoryKind>(event.kind),
                        IsOnDevice(event.kind) ? event.device : format::kNoId,
                        std::string(allocator), 0};
  const auto [id, added] = account_ids_.try_emplace(
      std::tuple(int{event.kind}, account.device, account.allocator), accounts_.size());
  if (added) {
    accounts_.push_back(account);
    history_.accounts.push_back(std::move(account));
  }
  return id->second;
}

uint32_t MemoryLedger::RowOf(const Allocation& allocation) const {
  if (allocation.event_number < first_event_number_) return kEarlierEvent;
  return static_cast<uint32_t>(allocation.event_number - first_event_number_);
}

bool MemoryLedger::Allocate(Key key, const format::MemoryEvent& event,
                            absl::string_view allocator) {
  if (live_.size() + vmm_by_address_.size() >= max_live_ ||
      event.bytes > kMaxLiveBytes - live_bytes_) {
    ++history_.dropped_allocations;
    return false;
  }
  const Allocation allocation{static_cast<int64_t>(event.bytes), AccountOf(event, allocator), 1,
                              event_number_};
  live_[key] = allocation;
  live_bytes_ += event.bytes;
  accounts_[allocation.account].bytes += allocation.bytes;
  history_.changes.push_back(
      {event.time_ns, allocation.bytes, allocation.account, false, RowOf(allocation)});
  return true;
}

bool MemoryLedger::DropReference(Key key, int64_t time_ns) {
  const auto found = live_.find(key);
  if (found == live_.end()) return false;
  if (Allocation& allocation = found->second; --allocation.references == 0) {
    accounts_[allocation.account].bytes -= allocation.bytes;
    history_.changes.push_back(
        {time_ns, -allocation.bytes, allocation.account, true, RowOf(allocation)});
    live_bytes_ -= allocation.bytes;
    live_.erase(found);
  }
  return true;
}

void MemoryLedger::Apply(const format::MemoryEvent& event, absl::string_view allocator) {
  const bool tracked = event.kind == pb::MEMORY_TRACKED;
  if (tracked && accounts_.size() >= max_live_ / 8) {
    ++history_.dropped_allocations;
    return;
  }
  const Key key(tracked ? kFirstAllocator + AccountOf(event, allocator) : kCudaAddresses,
                event.address);
  // An address that is allocated again must have been freed unseen.
  const bool was_live = DropReference(key, event.time_ns);
  if (event.action == pb::MEMORY_ALLOCATE) {
    Allocate(key, event, allocator);
  } else if (!was_live) {
    ++history_.unmatched_frees;
  }
}

void MemoryLedger::ApplyVmm(const format::MemoryEvent& event) {
  if (event.action == pb::MEMORY_ALLOCATE) {
    if (Allocate({kVmmNumbers, ++last_vmm_number_}, event, "")) {
      vmm_by_handle_[event.handle] = last_vmm_number_;
    }
    return;
  }
  if (event.action == pb::MEMORY_UNMAP) {
    // One call can undo several mappings.
    auto mapping = vmm_by_address_.lower_bound(event.address);
    while (mapping != vmm_by_address_.end() && mapping->first - event.address < event.bytes) {
      DropReference({kVmmNumbers, mapping->second}, event.time_ns);
      mapping = vmm_by_address_.erase(mapping);
    }
    return;
  }
  const auto handle = vmm_by_handle_.find(event.handle);
  const Key key(kVmmNumbers, handle == vmm_by_handle_.end() ? 0 : handle->second);
  const auto allocation = live_.find(key);
  if (allocation == live_.end()) {
    if (event.action == pb::MEMORY_FREE) ++history_.unmatched_frees;
  } else if (event.action == pb::MEMORY_FREE) {
    DropReference(key, event.time_ns);
  } else {
    ++allocation->second.references;
    if (event.action == pb::MEMORY_MAP) vmm_by_address_[event.address] = key.second;
  }
  if (vmm_by_handle_.size() > 2 * live_.size() + 64) {
    absl::erase_if(vmm_by_handle_, [&](const auto& entry) {
      return !live_.contains(Key(kVmmNumbers, entry.second));
    });
  }
}

}  // namespace gpuscope::model
