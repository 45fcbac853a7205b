// Detects a hang: a scope or a blocking call that stays open, or GPU work that stays unfinished.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/format/records.h"
#include "runtime/buffer/watermarks.h"

namespace gpuscope::runtime {

// What the flusher knows of CUPTI as it ends a batch.
struct GpuStatus {
  bool usable = false;  // CUPTI is tracing calls; only a launch tells the age of running work
  int64_t held_since_ns = format::kMaxTimeNs;  // when the oldest unread buffer was lent
  bool forcing = false;  // a forced flush has not returned, or its buffers are not yet in a batch
  bool backlog = false;  // CUPTI holds full buffers
};

// CUPTI withholds the record of running work, and the rest of its buffer. A buffer that is not
// returned is thus the only sign of unfinished work. It raises a suspicion, and a forced flush then
// shows whether the work is really older than the limit.
class HangWatch {
 public:
  struct Hang {
    pb::Snapshot snapshot;
    int64_t since_ns = 0;   // when what is stuck began
    int64_t forced_ns = 0;  // unfinished rows from before this are those of an earlier flush
  };

  // `force_flush` begins a forced flush and returns at once; false if it could not.
  HangWatch(int64_t limit_ns, std::function<bool()> force_flush)
      : limit_ns_(limit_ns), force_flush_(std::move(force_flush)) {}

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
    bool on_host = false;  // a scope or call is stuck, so it is a hang whatever the flush finds
    // The lowest correlation ids of unfinished work, and of calls that are younger than the limit.
    uint64_t first_unfinished = UINT64_MAX;
    uint64_t first_recent_call = UINT64_MAX;
  };

  void NoteScopeEnds(const format::Records& batch, const format::Records& open);
  bool HasRecentScopeEnd(const format::Scope& scope, int64_t now_ns) const;
  const format::Scope* FindStuckScope(const format::Records& open, int64_t now_ns) const;
  std::optional<Suspicion> Suspect(const format::Records& open, int64_t now_ns,
                                   const GpuStatus& gpu);
  void NoteFlushed(const format::Records& batch);
  std::optional<Hang> Conclude(int64_t now_ns, pb::Snapshot::ForcedFlush flush);

  const int64_t limit_ns_;
  const std::function<bool()> force_flush_;
  std::optional<Suspicion> suspicion_;
  int64_t reported_until_ns_ = 0;  // what began before this has had its snapshot
  int64_t last_forced_ns_ = 0;
  int64_t flushed_until_ns_ = 0;
  bool flush_is_partly_read_ = false;
  absl::flat_hash_map<uint32_t, int64_t> last_end_ns_;  // by the threads that have open scopes
  absl::flat_hash_set<size_t> reported_names_;          // hashes of scope names
};

}  // namespace gpuscope::runtime
