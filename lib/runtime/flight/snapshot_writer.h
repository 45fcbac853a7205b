// The thread that writes snapshots, so that a stalled disk holds up no recording.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "runtime/capture/output.h"
#include "runtime/flight/earlier_allocations.h"
#include "runtime/flight/ring.h"
#include "runtime/flight/snapshot_rotation.h"
#include "runtime/os/worker_thread.h"

namespace gpuscope::runtime {

// All that goes into one snapshot.
struct SnapshotJob {
  EarlierAllocations earlier;
  Segments segments;
  pb::State state;       // with its snapshot, start and end
  format::Records open;  // scopes, calls, their stacks and threads
  int64_t settled_ns = 0;
  int64_t forced_ns = 0;  // work that was unfinished before this may have finished since
  bool cupti_failed_earlier = false;
};

// Takes one job at a time, from the flusher.
class SnapshotWriter {
 public:
  // Skipped snapshots are added to `suppressed`. Each snapshot that is written stores that count
  // and resets it.
  SnapshotWriter(Output& output, std::atomic<uint64_t>& suppressed)
      : output_(output), suppressed_(suppressed), rotation_(output) {}

  absl::Status StartThread();
  bool busy() const { return busy_; }
  // Only while not busy.
  void Submit(SnapshotJob job);
  uint64_t jobs_done() const { return jobs_done_; }

 private:
  void Run();
  bool MayWrite(const SnapshotJob& job);
  void Write(SnapshotJob& job);

  Output& output_;
  std::atomic<uint64_t>& suppressed_;
  SnapshotRotation rotation_;
  WorkerThread worker_;
  std::atomic<bool> busy_{false};  // while set, job_ belongs to the thread
  std::atomic<uint64_t> jobs_done_{0};
  std::optional<SnapshotJob> job_;
  uint32_t written_ = 0;
  bool reported_quota_ = false;
};

}  // namespace gpuscope::runtime
