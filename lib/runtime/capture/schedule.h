// The times at which captures start and stop. Threads record all the time, and the flusher sorts
// their records into captures by these times.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <mutex>
#include <vector>

#include "core/base/clock.h"
#include "core/base/loss.h"

namespace gpuscope::runtime {

// The losses of records that leave no time behind. Their counts are read at every start and stop,
// so that each belongs to exactly one capture, or to none.
inline constexpr base::Loss kDrops[] = {base::Loss::kHostBufferFull, base::Loss::kScopeEndLost,
                                        base::Loss::kTextTruncated, base::Loss::kNameTableFull,
                                        base::Loss::kCuptiDropped};

class Schedule {
 public:
  // Starts and stops alternate.
  struct Edge {
    enum Kind { kStart, kStop, kNow };

    Kind kind;
    uint64_t ticks;                                 // 0: from the start of the process
    std::array<uint64_t, std::size(kDrops)> drops;  // since the process began
  };

  enum class Outcome { kStarted, kAlreadyRunning, kTooManyUnfinished };

  // Room for every edge that can wait for the flusher, so that nothing allocates under the lock.
  Schedule(const base::LossCounters& losses, int max_unfinished)
      : losses_(losses), max_unfinished_(max_unfinished) {
    for (auto* edges : {&edges_, &taken_}) edges->reserve(size_t{2} * max_unfinished + 1);
  }

  Outcome Start(bool from_process_start = false) {
    const std::lock_guard lock(mutex_);
    if (running_) return Outcome::kAlreadyRunning;
    if (unfinished_ >= max_unfinished_) return Outcome::kTooManyUnfinished;
    running_ = true;
    ++unfinished_;
    started_ns_ = base::MonotonicNs();
    AddEdge(Edge::kStart, from_process_start ? 0 : base::Ticks());
    return Outcome::kStarted;
  }

  // Stops the running capture if it is at least this old.
  void Stop(int64_t min_age_ns = 0) {
    const std::lock_guard lock(mutex_);
    if (!running_ || base::MonotonicNs() - started_ns_ < min_age_ns) return;
    AddEdge(Edge::kStop, base::Ticks());
    running_ = false;
  }

  // For the flusher: the edges since its last call, and then one for now.
  const std::vector<Edge>& TakeEdges() {
    taken_.clear();
    // A host may call exit from a signal handler that interrupted Start or Stop.
    std::unique_lock lock(mutex_, std::defer_lock);
    if (base::WaitUntil(base::kSecondNs, [&] { return lock.try_lock(); })) {
      AddEdge(Edge::kNow, base::Ticks());
      taken_.swap(edges_);
    }
    return taken_;
  }
  void OnCapturesFinished(int count) { unfinished_ -= count; }

  // A capture is unfinished until its last GPU record has come.
  bool AnyUnfinished() const { return unfinished_ > 0; }
  bool AnyAwaitingRecords() const { return unfinished_ > (running_ ? 1 : 0); }
  int max_unfinished() const { return max_unfinished_; }

  // When the last whole flush of CUPTI began. What CUPTI dropped before then has been counted.
  std::atomic<uint64_t> cupti_flush_ticks{base::Ticks()};

 private:
  void AddEdge(Edge::Kind kind, uint64_t ticks) {
    Edge& edge = edges_.emplace_back(Edge{kind, ticks, {}});
    for (size_t i = 0; i < edge.drops.size(); ++i) edge.drops[i] = losses_.Total(kDrops[i]);
  }

  const base::LossCounters& losses_;
  const int max_unfinished_;
  std::mutex mutex_;  // never held across a call that can wait
  std::vector<Edge> edges_;
  std::vector<Edge> taken_;  // belongs to the flusher
  int64_t started_ns_ = 0;
  std::atomic<bool> running_{false};
  std::atomic<int> unfinished_{0};
};

}  // namespace gpuscope::runtime
