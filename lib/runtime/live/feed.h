// Turns the flusher's batches into live figures, for gpuscope::Stats and the metrics file. Until
// figures are asked for, it follows only memory and losses, and has no thread.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "core/base/settings.h"
#include "core/format/records.h"
#include "runtime/buffer/watermarks.h"
#include "runtime/capture/schedule.h"
#include "runtime/live/figures.h"
#include "runtime/live/gauge_tracker.h"
#include "runtime/live/joiner.h"
#include "runtime/live/program_tracker.h"
#include "runtime/os/worker_thread.h"

namespace gpuscope::runtime {

// The flusher only copies rows. One thread joins them, and another writes the metrics file, so
// neither a slow join nor a slow disk loses records.
class LiveFeed {
 public:
  LiveFeed(const base::Settings& settings, size_t budget_bytes, const Schedule& schedule);

  // For the flusher: every batch, once, before Captures::Write adds older rows to it.
  void Add(const pb::State& state, const format::Records& batch, const format::Records& open_scopes,
           const Watermarks& watermarks);
  // For the flusher: whether the join has started, and so uses its share of memory.
  bool started() const { return join_worker_.started(); }

  // For any thread. The first call starts the measuring.
  Figures Read();

  // For the exiting thread, after the flusher has finished. It has a deadline.
  void Finish();

 private:
  // Returns whether the join is running.
  bool StartThreads(const pb::Process& process);
  void Enqueue(LiveBatch batch);
  std::optional<LiveBatch> Dequeue();
  std::shared_ptr<const ProgramFigures> ReadProgram();
  void JoinUntilFinished();
  void WriteMetricsUntilFinished(const pb::Process& process);
  template <class Part>
  void Publish(Part part, std::shared_ptr<const Part>& place);

  const base::Settings& settings_;
  const size_t budget_bytes_;
  const Schedule& schedule_;
  std::atomic<bool> wanted_;
  std::atomic<bool> start_failed_{false};
  std::atomic<bool> join_failed_{false};
  WorkerThread join_worker_;
  WorkerThread metrics_worker_;

  std::mutex published_mutex_;  // held only to copy or swap these three
  std::shared_ptr<const Gauges> gauges_;
  std::shared_ptr<const WindowFigures> window_;
  std::shared_ptr<const ProgramFigures> program_;

  std::mutex queue_mutex_;  // the host's threads never take it
  std::deque<LiveBatch> queue_;
  size_t queued_bytes_ = 0;

  // The rest belongs to the flusher thread.
  GaugeTracker gauge_tracker_;
  ProgramTracker program_tracker_;            // only the metrics file shows its figures
  std::optional<int64_t> left_out_until_ns_;  // when the last batch that was not queued was read
  uint64_t skipped_rows_ = 0;
};

}  // namespace gpuscope::runtime
