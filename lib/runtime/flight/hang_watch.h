// Detects a hang: a call, a scope, a range or a stream that makes no progress.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "core/format/records.h"
#include "runtime/buffer/watermarks.h"
#include "runtime/flight/progress.h"
#include "runtime/flight/stream_watch.h"

namespace gpuscope::runtime {

// What the flusher knows of CUPTI as it ends a batch.
struct GpuStatus {
  bool usable = false;  // CUPTI is tracing calls; only a launch tells the age of running work
  int64_t held_since_ns = format::kMaxTimeNs;  // when the oldest unread buffer was lent
  bool forcing = false;  // a forced flush has not returned, or its buffers are not yet in a batch
  bool backlog = false;  // CUPTI holds full buffers
};

// CUPTI withholds the record of running work, and the rest of its buffer. A buffer that is not
// returned is thus the only sign of unfinished work, and may also hide a thread's progress. So such
// a buffer, or a stall on the host, only raises a suspicion, and a forced flush then decides.
class HangWatch {
 public:
  struct Hang {
    pb::Snapshot snapshot;
    int64_t since_ns = 0;   // when progress stopped
    int64_t forced_ns = 0;  // unfinished rows from before this are those of an earlier flush
  };

  // `force_flush` begins a forced flush and returns at once; false if it could not.
  HangWatch(int64_t limit_ns, std::function<bool()> force_flush)
      : limit_ns_(limit_ns),
        force_flush_(std::move(force_flush)),
        progress_(limit_ns),
        streams_(limit_ns) {}

  // Call for each batch. `open` holds the open scopes and calls. While `may_fire` is false, no new
  // suspicion is raised.
  std::optional<Hang> Check(const format::Records& batch, const format::Records& open,
                            const Watermarks& watermarks, const GpuStatus& gpu, bool may_fire);

  // When the hang that awaits its forced flush was noticed; kMaxTimeNs if there is none.
  int64_t suspected_ns() const {
    return suspicion_ ? suspicion_->hang.snapshot.time_ns() : format::kMaxTimeNs;
  }
  // Decides before all of the forced flush's records are read, provided that some have shown
  // unfinished work. Records come in order, so the oldest work is among the first.
  std::optional<Hang> ConcludeEarly(int64_t now_ns);

  // When the last forced flush was over. What it found unfinished may have finished since.
  int64_t flushed_until_ns() const { return flushed_until_ns_; }

 private:
  struct Suspicion {
    Hang hang;
    Progress progress;  // as it was when the suspicion arose, with what the flush adds to that
    std::optional<Progress::Stall> stall;
    int64_t held_since_ns = format::kMaxTimeNs;  // if a buffer is overdue
    // The lowest correlation ids of unfinished work, and of calls that are younger than the limit.
    uint64_t first_unfinished = UINT64_MAX;
    uint64_t first_recent_call = UINT64_MAX;
  };

  std::optional<Suspicion> Suspect(const format::Records& open, int64_t now_ns,
                                   const GpuStatus& gpu);
  void NoteFlushed(const format::Records& batch, const format::Records& open);
  std::optional<Hang> Conclude(int64_t now_ns, pb::Snapshot::ForcedFlush flush);

  const int64_t limit_ns_;
  const std::function<bool()> force_flush_;
  std::optional<Suspicion> suspicion_;
  int64_t reported_until_ns_ = 0;  // a stall that began before this has had its snapshot
  int64_t last_forced_ns_ = 0;
  int64_t flushed_until_ns_ = 0;
  bool flush_is_partly_read_ = false;
  // The last flush that found only young work, and the lowest correlation id of that work.
  int64_t fruitless_flush_ns_ = 0;
  uint64_t fruitless_first_unfinished_ = UINT64_MAX;
  Progress progress_;
  StreamWatch streams_;
};

}  // namespace gpuscope::runtime
