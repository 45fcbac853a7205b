// The times at which captures start and stop. Threads record all the time, and the flusher sorts
// their records into captures by these times.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "core/base/clock.h"

namespace gpuscope::runtime {

class Schedule {
 public:
  // Starts and stops alternate.
  struct Edge {
    bool starts;
    uint64_t ticks;  // 0: from the start of the process
  };

  enum class Outcome { kStarted, kAlreadyRunning, kTooManyUnfinished };

  // Room for every edge that can wait for the flusher, so that Start and Stop never allocate.
  Schedule() { edges_.reserve(size_t{2} * kMaxUnfinished); }

  Outcome Start(bool from_process_start = false) {
    const std::lock_guard lock(mutex_);
    if (running_) return Outcome::kAlreadyRunning;
    if (unfinished_ >= kMaxUnfinished) return Outcome::kTooManyUnfinished;
    running_ = true;
    ++unfinished_;
    started_ns_ = base::MonotonicNs();
    edges_.push_back({true, from_process_start ? 0 : base::Ticks()});
    return Outcome::kStarted;
  }

  // Stops the running capture if it is at least this old.
  void Stop(int64_t min_age_ns = 0) {
    const std::lock_guard lock(mutex_);
    if (!running_ || base::MonotonicNs() - started_ns_ < min_age_ns) return;
    edges_.push_back({false, base::Ticks()});
    running_ = false;
  }

  // For the flusher.
  std::vector<Edge> TakeEdges() {
    // A host may call exit from a signal handler that interrupted Start or Stop.
    std::unique_lock lock(mutex_, std::defer_lock);
    if (!base::WaitUntil(base::kSecondNs, [&] { return lock.try_lock(); })) return {};
    std::vector<Edge> taken = edges_;
    edges_.clear();
    return taken;
  }
  void OnCapturesFinished(int count) { unfinished_ -= count; }

  // A capture is unfinished until its last GPU record has come.
  bool AnyUnfinished() const { return unfinished_ > 0; }
  bool AnyAwaitingRecords() const { return unfinished_ > (running_ ? 1 : 0); }

  // When the last whole flush of CUPTI began. What CUPTI dropped before then has been counted.
  std::atomic<uint64_t> cupti_flush_ticks{base::Ticks()};

  static constexpr int kMaxUnfinished = 4096;

 private:
  std::mutex mutex_;  // never held across a call that can wait
  std::vector<Edge> edges_;
  int64_t started_ns_ = 0;
  std::atomic<bool> running_{false};
  std::atomic<int> unfinished_{0};
};

}  // namespace gpuscope::runtime
