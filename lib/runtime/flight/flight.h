// GPUSCOPE=flight: keeps the flusher's batches in a ring, and saves them when a trigger fires.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/events/batch.h"
#include "runtime/capture/output.h"
#include "runtime/flight/hang_watch.h"
#include "runtime/flight/ring.h"
#include "runtime/flight/scope_triggers.h"
#include "runtime/flight/slow/slow_steps.h"
#include "runtime/flight/snapshot_writer.h"

namespace gpuscope::runtime {

class Flight {
 public:
  // From here on, only the thread that writes snapshots uses `output`.
  Flight(Output& output, std::function<bool()> force_flush);

  // Starts the thread that writes snapshots, and installs the trigger signal's handler. Call before
  // the flusher runs.
  absl::Status Start();

  // For any thread.
  void Request(absl::string_view reason);
  // Whether the snapshots whose triggers the flusher has seen were written in time.
  bool AwaitWritten(int64_t timeout_ns) const;

  // The rest is for the flusher. Call TakeRequests before the clock is read.
  void TakeRequests();
  bool has_requests() const { return !taken_requests_.empty(); }
  // Whether a batch should be ended early, to get a snapshot under way.
  bool WantsBatch(const Watermarks& watermarks) const;
  // Pending snapshots stop waiting for late records at the next Add.
  void StopWaitingForRecords() { stop_waiting_ = true; }
  // With watermarks.last it waits until all snapshots are written.
  void Add(const pb::State& state, events::Batch& batch, format::Records& open,
           const Watermarks& watermarks, const GpuStatus& gpu);
  Ring& ring() { return ring_; }
  // The ring as a trace that a crash ended, less its segments: one frame with the state, the names
  // of `threads`, and the allocations that are older than the ring.
  std::string DescribeForCrash(pb::State state, const format::Records& threads);

 private:
  struct SnapshotRequest {
    pb::Snapshot::Trigger trigger;
    uint64_t ticks;
    std::string reason;
  };
  struct Pending {
    pb::Snapshot snapshot;
    int64_t start_ns;
    int64_t forced_ns;    // as in SnapshotJob
    int64_t deadline_ns;  // when to stop waiting for late records; 0 for at once
  };

  bool MayFire(pb::Snapshot::Trigger trigger, int64_t time_ns) const;
  bool Admit(pb::Snapshot::Trigger trigger, int64_t time_ns);
  Pending& Fire(pb::Snapshot snapshot);
  void FireRequests(events::TraceClock& clock);
  void FireScopes(const format::Records& batch);
  void FireSlowSteps(const format::Records& batch, const format::Records& open,
                     const Watermarks& watermarks);
  void FireHang(const format::Records& batch, const format::Records& open,
                const Watermarks& watermarks, const GpuStatus& gpu);
  void WaitForBacklog(const Watermarks& watermarks);
  bool NextIsDue(const Watermarks& watermarks) const;
  void SaveNext(const pb::State& state, const format::Records& open, int64_t origin_ns,
                const Watermarks& watermarks);
  void PrintExitNotices() const;

  const base::Settings& settings_;
  std::atomic<uint64_t> suppressed_{0};
  std::atomic<uint64_t> fired_{0};
  std::atomic<uint64_t> expired_{0};  // fired, but lost their records before the writer was free
  std::mutex requests_mutex_;         // never held across a call that can wait
  std::vector<SnapshotRequest> requests_;

  // The rest belongs to the flusher.
  const int64_t keep_ns_;
  Ring ring_;
  ScopeTriggers scope_triggers_;
  std::optional<SlowStepWatch> slow_steps_;  // if a rule asks for it
  HangWatch hang_watch_;
  SnapshotWriter writer_;
  std::vector<SnapshotRequest> taken_requests_;
  std::deque<Pending> pending_;
  std::array<std::optional<int64_t>, pb::Snapshot::Trigger_ARRAYSIZE> last_fired_ns_;
  int64_t cupti_failed_ns_ = format::kMaxTimeNs;
  bool stop_waiting_ = false;
};

}  // namespace gpuscope::runtime
