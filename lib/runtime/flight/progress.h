// Follows the progress of the host's threads, and finds a call, scope or range that has seen none.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/format/records.h"

namespace gpuscope::runtime {

// A thread progresses when it begins or ends a scope, or gets work done through CUDA. The process
// progresses when GPU work is queued or completes, or when a worker does; a worker is a thread that
// launches kernels or ends steps. A worker that has peers answers for itself. Any other scope, and
// any range, may be waiting for the workers, and so is stalled only if they are.
class Progress {
 public:
  struct Stall {
    int64_t since_ns = 0;  // the last progress
    uint32_t thread = 0;
    std::optional<int64_t> scope_start_ns;  // of the scope or range to name
    bool in_call = false;
  };

  explicit Progress(int64_t limit_ns) : limit_ns_(limit_ns) {}

  // Call both for each batch, in this order. CUPTI's records can be seconds late, so the first may
  // also be used alone, to learn what had happened by `until_ns`.
  void NoteCuda(const format::Records& batch, int64_t until_ns);
  void NoteScopes(const format::Records& batch, const format::Records& open, int64_t now_ns);
  // The GPU is working through launches from `correlation` on, whose records will never come.
  void ExpectWorkUntil(uint64_t correlation, int64_t until_ns);

  // The likeliest cause, among stalls of over the limit that began at `from_ns` or later.
  std::optional<Stall> FindStall(int64_t from_ns, int64_t now_ns) const;
  uint64_t LastCorrelation(uint32_t thread) const;

 private:
  static constexpr int64_t kNever = format::kMaxTimeNs;

  // What a thread had open at the last batch.
  struct Open {
    int64_t call_ns = kNever;
    int64_t outermost_ns = kNever;
    int64_t overdue_ns = -1;  // the start of the innermost scope that is older than the limit
    bool idle = false;
    bool in_step = false;  // in a scope of a name that workers finish
  };
  struct Thread {
    int64_t progress_ns = 0;
    int64_t first_launch_ns = kNever;
    int64_t last_launch_ns = -1;
    int64_t first_idle_ns = kNever;
    uint64_t last_correlation = 0;  // of the work that it queued
    Open open;
  };

  void NoteLaunch(uint32_t id, int64_t time_ns);
  void NoteEnded(const format::Records& batch);
  void NoteOpen(const format::Records& open, int64_t now_ns);
  bool IsWorker(const Thread& thread) const;
  bool AnswersForItself(uint32_t id, const Thread& thread) const;

  int64_t limit_ns_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  absl::flat_hash_set<size_t> step_names_;  // hashes
  std::optional<uint32_t> last_launcher_;   // always in threads_
  int64_t process_ns_ = 0;                  // the last progress of the process
  int64_t completed_ns_ = 0;                // the last end of GPU work
  int64_t expected_until_ns_ = 0;
  int64_t oldest_range_ns_ = kNever;
  uint32_t oldest_range_thread_ = 0;
};

}  // namespace gpuscope::runtime
