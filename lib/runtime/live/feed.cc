#include "runtime/live/feed.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/notice.h"
#include "core/model/times.h"
#include "runtime/live/metrics_file.h"
#include "runtime/live/prometheus.h"
#include "runtime/live/window.h"
#include "runtime/os/file_thread.h"

namespace gpuscope::runtime {
namespace {

using base::kMillisecondNs;
using base::kSecondNs;

// Shares of the budget. The rest is for the join, which takes twice the size of its rows.
size_t QueueBytes(size_t budget_bytes) { return budget_bytes / 8; }
size_t WaitingBytes(size_t budget_bytes) { return budget_bytes / 16 * 3; }
size_t WindowBytes(size_t budget_bytes) { return budget_bytes / 8; }
size_t ProgramBytes(size_t budget_bytes) { return budget_bytes / 8; }
size_t MaxAllocations(size_t budget_bytes) { return budget_bytes / 512; }

int64_t FirstTimeNs(const format::Records& records, int64_t at_latest_ns) {
  const std::optional<format::Interval> extent = model::ExtentOf(records);
  return extent ? std::min(extent->start_ns, at_latest_ns) : at_latest_ns;
}

}  // namespace

LiveFeed::LiveFeed(const base::Settings& settings, size_t budget_bytes, const Schedule& schedule)
    : settings_(settings),
      budget_bytes_(budget_bytes),
      schedule_(schedule),
      wanted_(!settings.metrics_path.empty()),
      gauge_tracker_(settings.window_ns, MaxAllocations(budget_bytes)),
      program_tracker_(ProgramBytes(budget_bytes)) {}

template <class Part>
void LiveFeed::Publish(Part part, std::shared_ptr<const Part>& place) {
  auto other = std::make_shared<const Part>(std::move(part));
  // A host may call exit from a signal handler that interrupted Read.
  std::unique_lock lock(published_mutex_, std::defer_lock);
  if (base::WaitUntil(2 * kMillisecondNs, [&] { return lock.try_lock(); })) place.swap(other);
}

Figures LiveFeed::Read() {
  wanted_ = true;
  std::unique_lock lock(published_mutex_);
  const auto gauges = gauges_;
  const auto window = window_;
  lock.unlock();
  Figures figures = Combine(gauges.get(), window.get(), base::MonotonicNs());
  if (join_failed_ || (start_failed_ && !started()))
    figures.note = "the thread that measures could not run";
  return figures;
}

std::shared_ptr<const ProgramFigures> LiveFeed::ReadProgram() {
  const std::lock_guard lock(published_mutex_);
  return program_;
}

void LiveFeed::Add(const pb::State& state, const format::Records& batch,
                   const format::Records& open_scopes, const Watermarks& watermarks) {
  if (watermarks.last) return;
  Publish(gauge_tracker_.Add(state, batch, watermarks.settled_ns), gauges_);
  if (!settings_.metrics_path.empty()) {
    Publish(program_tracker_.Add(batch, watermarks.until_ns), program_);
  }
  if (!wanted_ || join_failed_ || !StartThreads(state.process())) {
    left_out_until_ns_ = state.clock().trace_ns();
    return;
  }
  if (!left_out_until_ns_) {
    left_out_until_ns_ = FirstTimeNs(batch, FirstTimeNs(open_scopes, watermarks.until_ns));
  }
  LiveBatch copy;
  std::unique_lock lock(queue_mutex_);
  const bool has_room = queued_bytes_ <= QueueBytes(budget_bytes_);
  lock.unlock();
  if (has_room) copy.CopyRows(batch, open_scopes);
  if (!has_room || copy.open_scopes.MemoryBytes() > QueueBytes(budget_bytes_)) {
    left_out_until_ns_ = state.clock().trace_ns();
    skipped_rows_ += batch.scopes.size() + batch.calls.size() + batch.operations.size();
    return;
  }
  copy.complete_from_ns = *left_out_until_ns_;
  copy.until_ns = watermarks.until_ns;
  copy.settled_ns = watermarks.settled_ns;
  copy.skipped_rows = std::exchange(skipped_rows_, 0);
  copy.uses_cuda = state.cupti().version() != 0;
  copy.gpu_traced = schedule_.AnyUnfinished() && state.cupti().problem().empty();
  Enqueue(std::move(copy));
}

// A thread that does not start is tried again with the next batch, since memory may be back by
// then.
bool LiveFeed::StartThreads(const pb::Process& process) {
  absl::Status status;
  if (!started()) status = join_worker_.Start("gpuscope-live", [this] { JoinUntilFinished(); });
  if (status.ok() && !settings_.metrics_path.empty() && !metrics_worker_.started()) {
    status = metrics_worker_.Start("gpuscope-prom",
                                   [this, process] { WriteMetricsUntilFinished(process); });
  }
  if (!status.ok() && !start_failed_.exchange(true)) {
    base::Notice(absl::StrCat(status.message(), "; going on without live figures for now"));
  }
  return started();
}

void LiveFeed::Enqueue(LiveBatch batch) {
  {
    const std::lock_guard lock(queue_mutex_);
    queued_bytes_ += queue_.emplace_back(std::move(batch)).MemoryBytes() + sizeof(LiveBatch);
  }
  join_worker_.Wake();
}

std::optional<LiveBatch> LiveFeed::Dequeue() {
  const std::lock_guard lock(queue_mutex_);
  if (queue_.empty()) return std::nullopt;
  queued_bytes_ -= queue_.front().MemoryBytes() + sizeof(LiveBatch);
  std::optional<LiveBatch> batch = std::move(queue_.front());
  queue_.pop_front();
  return batch;
}

void LiveFeed::JoinUntilFinished() {
  const absl::Cleanup note_failure = [&] { join_failed_ = !join_worker_.stop_requested(); };
  Joiner joiner(WaitingBytes(budget_bytes_));
  Window window(settings_.window_ns, WindowBytes(budget_bytes_));
  int64_t published_ns = 0;
  bool has_unpublished = false;
  for (int64_t pause_ns = 0; join_worker_.NextRound(pause_ns);) {
    std::optional<LiveBatch> batch = Dequeue();
    const bool idle = !batch;
    if (!idle) {
      window.Add(joiner.Add(*std::move(batch)));
      has_unpublished = true;
    }
    // A flood brings many batches a second, and measuring after each would fall behind.
    if (has_unpublished && base::MonotonicNs() - published_ns >= 100 * kMillisecondNs) {
      Publish(window.Measure(), window_);
      published_ns = base::MonotonicNs();
      has_unpublished = false;
    }
    pause_ns = idle ? (has_unpublished ? 50 : 1000) * kMillisecondNs : 0;
  }
}

void LiveFeed::WriteMetricsUntilFinished(const pb::Process& process) {
  const FileThread file_thread;
  MetricsFile file(settings_.metrics_path, process);
  bool failing = false;
  int64_t pause_ns = 0;
  do {
    const Figures figures = Read();
    const std::shared_ptr<const ProgramFigures> program = ReadProgram();
    const bool ready = figures.state == LiveStats::State::kReady && program != nullptr;
    const int64_t unix_ns = base::RealtimeNs();
    const absl::Status status = OnFileThread([&] {
      absl::Status claimed = file.ClaimName();
      if (!claimed.ok() || !ready) return claimed;
      return file.Replace([&](TextSink write) {
        WritePrometheusText(figures, *program, process, file.name(), unix_ns, write);
      });
    });
    if (!status.ok() && !failing) {
      base::Notice(absl::StrCat("GPUSCOPE_METRICS: ", status.message(), "; will keep trying"));
    }
    failing = !status.ok();
    pause_ns = ready ? settings_.metrics_period_ns : 50 * kMillisecondNs;
  } while (metrics_worker_.NextRound(pause_ns));
  FileThread::Run([&] { file.Remove(); });
}

void LiveFeed::Finish() {
  join_worker_.Stop(0);
  metrics_worker_.Stop(kSecondNs);  // it removes its file
}

}  // namespace gpuscope::runtime
