// A fixed set of equal buffers that any thread can take and hand on without a lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/os/mapping.h"

namespace gpuscope::runtime {

// A slot goes round: free -> Acquire -> Publish -> TakePublished -> Release -> free.
// Slots start zeroed; after that they keep what their last user left.
class SlotPool {
 public:
  SlotPool(size_t slot_bytes, size_t slot_count, size_t reserve_count = 0);

  // Null when all are in use, or only `reserve_count` are left.
  void* Acquire() { return TakeLeaving(reserve_count_); }
  // May take those too.
  void* AcquireReserve() { return TakeLeaving(0); }
  void Release(void* slot);

  // Queues a slot for the one consumer.
  void Publish(void* slot);
  // Appends the queued slots to `out`, in the order in which they were published.
  void TakePublished(std::vector<void*>& out);

  bool Owns(const void* slot) const;
  size_t IndexOf(const void* slot) const;
  size_t slot_count() const { return links_.size(); }
  // Slot numbers count from 1; 0 ends a list.
  uint32_t NumberOf(const void* slot) const { return static_cast<uint32_t>(IndexOf(slot) + 1); }
  void* SlotAt(uint32_t number) const { return memory_.data() + (number - 1) * slot_bytes_; }
  const Mapping& memory() const { return memory_; }

 private:
  void* TakeLeaving(int64_t count);

  const size_t slot_bytes_;
  const int64_t reserve_count_;
  Mapping memory_;
  std::vector<std::atomic<uint32_t>> links_;  // each slot's successor in the list that holds it
  // The low half is the first free slot; the high half counts changes, against the ABA problem. The
  // slot freed last is reused first, so a light load touches few pages.
  alignas(64) std::atomic<uint64_t> free_;
  std::atomic<int64_t> free_count_;  // lags behind the list
  alignas(64) std::atomic<uint32_t> published_{0};
};

}  // namespace gpuscope::runtime
