#include "runtime/flight/snapshot_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/host_guards.h"
#include "core/base/notice.h"
#include "core/format/copier.h"
#include "core/format/losses.h"
#include "runtime/capture/captures.h"
#include "runtime/os/file_thread.h"

namespace gpuscope::runtime {
namespace {

using format::AddLoss;
using format::Records;

Records RowsOf(const Segment& segment, const SnapshotJob& job) {
  absl::StatusOr<Records> rows = Unpack(segment.rows);
  if (!rows.ok()) {
    rows = Records();
    AddLoss(*rows, base::Loss::kDamagedChunk, 1, job.state.start_ns(), segment.latest_ns);
  }
  if (segment.watermarks.until_ns < job.forced_ns) {
    AddLoss(*rows, base::Loss::kInvalidTimestamps, rows->unfinished.size(),
            segment.watermarks.settled_ns, job.state.until_ns());
    rows->unfinished.clear();
  }
  return *std::move(rows);
}

// The rows that the snapshot's part of the segments lacks: allocations from before its start, and
// calls that are still open.
Records RestatedRows(SnapshotJob& job) {
  const int64_t start_ns = job.state.start_ns();
  const int64_t until_ns = job.state.until_ns();
  Records rows;
  format::CopyAll(job.earlier.Finish(), rows);
  format::Copier copier(job.open, rows);
  copier.CopyTable(&Records::open_calls, [&](const auto& row) { return row.start_ns < until_ns; });
  copier.CopyTable(&Records::call_stacks, [&](const auto& row) { return row.time_ns < start_ns; });
  copier.CopyTable(&Records::threads, [](const auto&) { return true; });
  for (format::Call& call : rows.open_calls) call.duration_ns = until_ns - call.start_ns;
  AddLoss(rows, base::Loss::kLiveAllocationLimit, job.earlier.forgotten(), start_ns, start_ns);
  AddLoss(rows, base::Loss::kCuptiFailed, job.cupti_failed_earlier ? 1 : 0, start_ns, until_ns);
  return rows;
}

}  // namespace

absl::Status SnapshotWriter::StartThread() {
  return worker_.Start("gpuscope-save", [this] { Run(); });
}

void SnapshotWriter::Submit(SnapshotJob job) {
  job_ = std::move(job);
  busy_ = true;
  worker_.Wake();
}

void SnapshotWriter::Run() {
  const FileThread file_thread;
  while (worker_.NextRound(60 * base::kSecondNs)) {
    if (!busy_) continue;
    if (MayWrite(*job_)) {
      const uint64_t used_bytes = output_.used_bytes;
      base::RunCatchingExceptions([&] { Write(*job_); });
      rotation_.NoteLatest(output_.used_bytes - used_bytes);
    } else {
      ++suppressed_;
    }
    job_.reset();
    ++jobs_done_;
    busy_ = false;
  }
}

// A snapshot that ran into the quota would lack its end, which is the part that matters.
bool SnapshotWriter::MayWrite(const SnapshotJob& job) {
  if (base::MonotonicNs() > output_.json_deadline_ns) return false;  // exit will not wait for it
  uint64_t bytes = (32 << 10) + job.open.MemoryBytes() / 2;
  const size_t state_bytes = job.state.ByteSizeLong();
  for (const auto& segment : job.segments) {
    if (segment->latest_ns >= job.state.start_ns()) bytes += segment->MemoryBytes() + state_bytes;
  }
  bytes += bytes / 8;
  rotation_.MakeRoom(bytes);
  if (output_.HasRoomForTrace(bytes)) return true;
  if (!std::exchange(reported_quota_, true)) {
    base::Notice(absl::StrCat(
        "GPUSCOPE_DISK has no room for another snapshot; those that do not fit are skipped",
        output_.settings.rotate ? "" : " (GPUSCOPE_ROTATE=1 deletes the oldest instead)"));
  }
  return false;
}

void SnapshotWriter::Write(SnapshotJob& job) {
  const int64_t start_ns = job.state.start_ns();
  const int64_t until_ns = job.state.until_ns();
  job.state.mutable_snapshot()->set_suppressed(suppressed_.exchange(0));
  Captures capture(output_);
  capture.StartSnapshot(written_++, start_ns, until_ns);
  if (job.state.snapshot().trigger() == pb::Snapshot::HANG) capture.TakeAllUnfinishedWork();
  Records none;
  for (; !job.segments.empty(); job.segments.pop_front()) {
    const Segment& segment = *job.segments.front();
    segment.AddMemoryRowsTo(job.earlier, start_ns);
    if (segment.latest_ns < start_ns) continue;
    Records rows = RowsOf(segment, job);
    capture.Write(job.state, rows, none,
                  {std::min(segment.watermarks.until_ns, until_ns),
                   std::min(segment.watermarks.settled_ns, until_ns), false});
  }
  capture.AddToNextChunk(RestatedRows(job));
  Records rows;
  capture.Write(job.state, rows, job.open, {until_ns, job.settled_ns, true});
}

}  // namespace gpuscope::runtime
