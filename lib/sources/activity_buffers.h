// The buffers that CUPTI fills with activity records.
//
//   free --Lend--> held by CUPTI --Return--> queued --TakeReturned--> flusher --Recycle--> free
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "buffer/slot_pool.h"

namespace gpuscope::sources {

// One unfinished kernel withholds its whole buffer, so they are kept modest.
inline constexpr size_t kActivityBufferBytes = 512 << 10;

struct ReturnedBuffer {
  uint8_t* data;
  size_t valid_bytes;
  bool forced;  // by a forced flush, so it may hold work that has not finished
};

// Lend and Return run in CUPTI's callbacks, perhaps under its locks, and wait for nothing
// but each other.
class ActivityBuffers {
 public:
  explicit ActivityBuffers(size_t budget_bytes);

  // A zeroed buffer. With none free it gives null or, if `must_supply`, a spare from the heap.
  uint8_t* Lend(bool must_supply);
  bool IsPooled(const uint8_t* data) const { return slots_.Owns(data); }
  // Queues a pooled buffer for the flusher.
  void Return(const ReturnedBuffer& buffer);
  // Returns false if it is no spare: another client lent it to CUPTI before we attached.
  bool FreeSpare(const uint8_t* data);

  // For the flusher.
  std::vector<ReturnedBuffer> TakeReturned();
  void Recycle(uint8_t* data);
  // Every record written before this time is in a buffer that has been recycled.
  uint64_t SettledTicks(uint64_t now_ticks) const;

  // How many of the buffers lent before `ticks` CUPTI still holds.
  size_t HeldSince(uint64_t ticks) const;
  // Likewise, how many are not yet recycled.
  size_t UnreadSince(uint64_t ticks) const;
  size_t spares_held() const { return spares_; }
  bool ever_lent() const { return ever_lent_; }
  uint64_t peak_spare_bytes() const { return peak_spares_ * kActivityBufferBytes; }

 private:
  struct Loan {
    std::atomic<uint64_t> lent_ticks{0};  // 0 while free
    std::atomic<bool> held{false};
    ReturnedBuffer returned{};
  };

  struct Spare {
    Spare* next;
    alignas(8) uint8_t data[kActivityBufferBytes];
  };

  buffer::SlotPool slots_;
  std::vector<Loan> loans_;
  std::atomic<bool> ever_lent_{false};
  std::mutex spares_mutex_;  // for changes to the three below; never held across a CUPTI call
  Spare* first_spare_ = nullptr;
  std::atomic<uint64_t> spares_{0};
  std::atomic<uint64_t> peak_spares_{0};
};

}  // namespace gpuscope::sources
