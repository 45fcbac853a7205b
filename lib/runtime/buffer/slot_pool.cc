#include "runtime/buffer/slot_pool.h"

#include <algorithm>

namespace gpuscope::runtime {
namespace {

uint64_t MakeHead(uint64_t head, uint32_t first) { return ((head >> 32) + 1) << 32 | first; }

}  // namespace

SlotPool::SlotPool(size_t slot_bytes, size_t slot_count, size_t reserve_count)
    : slot_bytes_(slot_bytes),
      reserve_count_(static_cast<int64_t>(reserve_count)),
      memory_(slot_bytes * slot_count),
      links_(slot_count),
      free_(1),
      free_count_(static_cast<int64_t>(slot_count)) {
  memory_.WipeOnFork();
  for (uint32_t number = 1; number < slot_count; ++number) links_[number - 1] = number + 1;
}

void* SlotPool::TakeLeaving(int64_t count) {
  if (count > 0 && free_count_.load(std::memory_order_relaxed) <= count) return nullptr;
  uint64_t head = free_.load(std::memory_order_acquire);
  while (const auto number = static_cast<uint32_t>(head)) {
    const uint32_t next = links_[number - 1].load(std::memory_order_relaxed);
    if (free_.compare_exchange_weak(head, MakeHead(head, next), std::memory_order_acquire)) {
      free_count_.fetch_sub(1, std::memory_order_relaxed);
      return SlotAt(number);
    }
  }
  return nullptr;
}

void SlotPool::Release(void* slot) {
  const uint32_t number = NumberOf(slot);
  uint64_t head = free_.load(std::memory_order_relaxed);
  do {
    links_[number - 1].store(static_cast<uint32_t>(head), std::memory_order_relaxed);
  } while (!free_.compare_exchange_weak(head, MakeHead(head, number), std::memory_order_release,
                                        std::memory_order_relaxed));
  free_count_.fetch_add(1, std::memory_order_relaxed);
}

void SlotPool::Publish(void* slot) {
  const uint32_t number = NumberOf(slot);
  uint32_t head = published_.load(std::memory_order_relaxed);
  do {
    links_[number - 1].store(head, std::memory_order_relaxed);
  } while (!published_.compare_exchange_weak(head, number, std::memory_order_release,
                                             std::memory_order_relaxed));
}

void SlotPool::TakePublished(std::vector<void*>& out) {
  const auto first = static_cast<std::ptrdiff_t>(out.size());
  for (uint32_t number = published_.exchange(0, std::memory_order_acquire); number != 0;
       number = links_[number - 1].load(std::memory_order_relaxed)) {
    out.push_back(SlotAt(number));
  }
  std::reverse(out.begin() + first, out.end());
}

bool SlotPool::Owns(const void* slot) const {
  return reinterpret_cast<uintptr_t>(slot) - reinterpret_cast<uintptr_t>(memory_.data()) <
         memory_.size();
}

size_t SlotPool::IndexOf(const void* slot) const {
  return (static_cast<const char*>(slot) - memory_.data()) / slot_bytes_;
}

}  // namespace gpuscope::runtime
