// The buffers that CUPTI fills with activity records.
//
//   free --Lend--> held by CUPTI --Return--> queued --TakeReturned--> flusher --Recycle--> free
//
// CUPTI returns buffers in order, so one running kernel can hold back all of them. Once the pool is
// empty for that reason, buffers come from spill files until the flusher has caught up.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runtime/buffer/slot_pool.h"
#include "runtime/cupti/activity/spill_files.h"
#include "runtime/os/worker_thread.h"

namespace gpuscope::runtime {

// Why a flush was forced. Its buffers may hold work that has not finished.
enum class ForceReason : uint8_t {
  kNotForced,
  kToShowWork,     // to show unfinished work, at exit or for a hang
  kToFreeBuffers,  // the running work is counted as lost
};

struct ReturnedBuffer {
  uint8_t* data;
  size_t valid_bytes;
  ForceReason forced;
};

struct BufferLimits {
  size_t buffer_bytes;  // of each
  size_t memory_bytes;
  uint64_t spill_bytes;
  std::string spill_folder;
};

// Lend and Return run in CUPTI's callbacks, perhaps under its locks, and wait for nothing
// but each other.
class ActivityBuffers {
 public:
  explicit ActivityBuffers(const BufferLimits& limits);

  // A zeroed buffer. With none free it gives null or, if `must_supply`, a spare from the heap.
  uint8_t* Lend(bool must_supply);
  // Queues the buffer for the flusher. Returns false if it is a spare, or another CUPTI client's.
  bool Return(const ReturnedBuffer& buffer);
  // Returns false if `data` is not a spare, but a buffer that another client lent to CUPTI before
  // we attached.
  bool FreeSpare(const uint8_t* data);

  // For the flusher.
  std::vector<ReturnedBuffer> TakeReturned();
  void Recycle(uint8_t* data);
  // Every record written before this time is in a buffer that has been recycled.
  uint64_t SettledTicks(uint64_t now_ticks) const;

  // For the controller. Starts the thread that maintains the spill files, once they may soon be
  // needed. Prints a notice if records are lost because no file could be made.
  void PrepareToSpill();
  // Whether, since the last call, CUPTI has taken one of the pool's last buffers or been refused.
  bool TakeRanLow() { return ran_low_.exchange(false); }
  // Whether, since the last call, what CUPTI holds has left no room for records, or soon will.
  bool TakeOutOfRoom();

  // When the oldest buffer that CUPTI holds was lent; UINT64_MAX if it holds none.
  uint64_t OldestHeldTicks() const;
  // How many of the buffers lent before `ticks` CUPTI still holds.
  size_t CountHeldLentBefore(uint64_t ticks) const;
  // How many of the buffers lent before `ticks` are not yet recycled.
  size_t CountUnreadLentBefore(uint64_t ticks) const;
  size_t held() const { return held_; }  // not counting spares
  // Whether CUPTI holds full buffers, and not only the one that it is filling.
  bool has_backlog() const { return held_ > 1; }
  size_t spares_held() const { return spares_; }
  uint64_t requests() const { return requests_; }
  bool ever_lent() const { return requests_ > 0; }
  uint64_t peak_spare_bytes() const { return peak_spares_ * buffer_bytes_; }
  size_t buffer_bytes() const { return buffer_bytes_; }

 private:
  struct Loan {
    std::atomic<uint64_t> lent_ticks{0};  // 0 while free
    std::atomic<bool> held{false};
    ReturnedBuffer returned{};
    Loan* returned_before = nullptr;
  };

  // The buffer follows it.
  struct Spare {
    Spare* next;

    uint8_t* data() { return reinterpret_cast<uint8_t*>(this + 1); }
  };

  Loan* LoanOf(const uint8_t* data);
  uint8_t* LendSpare();
  bool IsHalfOfPool(size_t count) const { return 2 * count >= slots_.slot_count(); }
  void MaintainSpillFiles();
  void NoteSpillStatus(const absl::Status& status);

  const size_t buffer_bytes_;
  SlotPool slots_;
  SpillFiles spill_;
  std::vector<Loan> loans_;  // the pool's, then the files'
  std::atomic<size_t> loans_used_;
  std::atomic<Loan*> last_returned_{nullptr};
  std::atomic<uint64_t> requests_{0};
  std::atomic<size_t> held_{0};
  std::atomic<size_t> unread_{0};  // held or queued
  std::atomic<bool> may_spill_{false};
  std::atomic<bool> ran_low_{false};
  std::atomic<bool> ran_out_{false};
  std::atomic<bool> ever_ran_out_{false};  // like ran_out_, but never reset
  bool reported_spill_error_ = false;      // belongs to the controller
  WorkerThread spill_worker_;
  std::mutex spill_error_mutex_;
  absl::Status spill_error_;  // the latest
  std::mutex spares_mutex_;   // for changes to the three below; never held across a CUPTI call
  Spare* first_spare_ = nullptr;
  std::atomic<uint64_t> spares_{0};
  std::atomic<uint64_t> peak_spares_{0};
};

}  // namespace gpuscope::runtime
