#include "runtime/flight/hang_watch.h"

#include <algorithm>
#include <string>
#include <utility>

#include "core/base/clock.h"

namespace gpuscope::runtime {
namespace {

constexpr int64_t kForcedFlushTimeoutNs = 2 * base::kSecondNs;
constexpr size_t kMaxScopeNameBytes = 1024;

// Leaves the scope as it is if the stall's is no longer open.
void DescribeStall(const Progress::Stall& stall, const format::Records& open,
                   pb::Snapshot& snapshot) {
  if (!stall.scope_start_ns) {
    snapshot.set_thread(stall.thread);
    snapshot.clear_scope();
    snapshot.clear_scope_start_ns();
    snapshot.clear_scope_duration_ns();
  }
  for (const format::Scope& scope : open.scopes) {
    if (scope.thread != stall.thread || scope.start_ns != stall.scope_start_ns) continue;
    const absl::string_view name = open.strings[open.sites[scope.site].name];
    snapshot.set_scope(std::string(name.substr(0, kMaxScopeNameBytes)));
    snapshot.set_thread(scope.thread);
    snapshot.set_scope_start_ns(scope.start_ns);
    snapshot.set_scope_duration_ns(snapshot.time_ns() - scope.start_ns);
  }
}

}  // namespace

std::optional<HangWatch::Hang> HangWatch::Check(const format::Records& batch,
                                                const format::Records& open,
                                                const Watermarks& watermarks, const GpuStatus& gpu,
                                                bool may_fire) {
  if (limit_ns_ == 0) return std::nullopt;
  const int64_t now_ns = watermarks.until_ns;
  progress_.NoteCuda(batch, format::kMaxTimeNs);
  progress_.NoteScopes(batch, open, now_ns);
  streams_.NoteCompleted(batch, now_ns);
  if (flush_is_partly_read_) flushed_until_ns_ = now_ns + 1;
  flush_is_partly_read_ &= gpu.forcing;
  if (suspicion_) {
    NoteFlushed(batch, open);
    if (!gpu.forcing) return Conclude(now_ns, pb::Snapshot::RETURNED);
    const bool waits =
        now_ns - suspicion_->hang.forced_ns < kForcedFlushTimeoutNs && !watermarks.last;
    return waits ? std::nullopt : Conclude(now_ns, pb::Snapshot::BLOCKED);
  }
  if (may_fire && !flush_is_partly_read_) suspicion_ = Suspect(open, now_ns, gpu);
  if (!suspicion_) return std::nullopt;
  if (gpu.forcing) return Conclude(now_ns, pb::Snapshot::BLOCKED);  // an earlier flush is stuck
  if (watermarks.last || !force_flush_()) return Conclude(now_ns, pb::Snapshot::NOT_TRIED);
  suspicion_->hang.forced_ns = now_ns;
  return std::nullopt;
}

std::optional<HangWatch::Hang> HangWatch::ConcludeEarly(int64_t now_ns) {
  if (!suspicion_ || suspicion_->first_unfinished == UINT64_MAX) return std::nullopt;
  flush_is_partly_read_ = true;
  return Conclude(now_ns, pb::Snapshot::RETURNED);
}

std::optional<HangWatch::Suspicion> HangWatch::Suspect(const format::Records& open, int64_t now_ns,
                                                       const GpuStatus& gpu) {
  const std::optional<Progress::Stall> stall = progress_.FindStall(reported_until_ns_, now_ns);
  // The work may have been launched some time after its buffer was lent.
  const int64_t margin_ns = std::max(limit_ns_ / 10, base::kSecondNs);
  const bool withheld = gpu.usable && !gpu.forcing && gpu.held_since_ns >= last_forced_ns_ &&
                        gpu.held_since_ns < now_ns - limit_ns_ - margin_ns;
  if (!stall && !withheld) return std::nullopt;
  Suspicion suspicion{{}, progress_, stall};
  if (withheld) suspicion.held_since_ns = gpu.held_since_ns;
  pb::Snapshot& snapshot = suspicion.hang.snapshot;
  snapshot.set_trigger(pb::Snapshot::HANG);
  snapshot.set_time_ns(now_ns);
  snapshot.set_limit_ns(limit_ns_);
  // Now, since the scope may have ended by the time the forced flush returns.
  if (stall) DescribeStall(*stall, open, snapshot);
  suspicion.hang.forced_ns = flushed_until_ns_;
  return suspicion;
}

void HangWatch::NoteFlushed(const format::Records& batch, const format::Records& open) {
  Suspicion& suspicion = *suspicion_;
  streams_.NoteUnfinished(batch);
  for (const format::Operation& operation : batch.unfinished) {
    if (operation.correlation == 0) continue;
    suspicion.first_unfinished = std::min(suspicion.first_unfinished, operation.correlation);
  }
  for (const format::Call& call : batch.calls) {
    if (call.correlation == 0 || call.start_ns < suspicion.hang.forced_ns - limit_ns_) continue;
    suspicion.first_recent_call = std::min(suspicion.first_recent_call, call.correlation);
  }
  const int64_t fired_ns = suspicion.hang.snapshot.time_ns();
  suspicion.progress.NoteCuda(batch, fired_ns);
  suspicion.stall = suspicion.progress.FindStall(reported_until_ns_, fired_ns);
  DescribeStall(suspicion.stall.value_or(Progress::Stall{}), open, suspicion.hang.snapshot);
}

std::optional<HangWatch::Hang> HangWatch::Conclude(int64_t now_ns,
                                                   pb::Snapshot::ForcedFlush flush) {
  Suspicion suspicion = *std::exchange(suspicion_, std::nullopt);
  Hang& hang = suspicion.hang;
  std::optional<Progress::Stall>& stall = suspicion.stall;
  const int64_t fired_ns = hang.snapshot.time_ns();
  // Only a buffer lent after this time can raise another suspicion.
  if (hang.forced_ns == fired_ns || !stall) last_forced_ns_ = fired_ns;
  if (flush == pb::Snapshot::RETURNED) flushed_until_ns_ = now_ns + 1;
  // A GPU that is never idle also keeps a buffer out, so the work must be old. Correlation ids
  // grow, so it is old if its id is below that of every recent call.
  const StreamWatch::Verdict gpu = streams_.Judge(suspicion.first_recent_call, fired_ns);
  if (gpu.drain_ns > 0 && !gpu.stuck) {
    // A thread that is stalled in spite of the queue is found again by the next check.
    progress_.ExpectWorkUntil(suspicion.first_unfinished, fired_ns + gpu.drain_ns);
    return std::nullopt;
  }
  const bool overdue = suspicion.held_since_ns != format::kMaxTimeNs;
  if (!stall && !gpu.newly_stuck && (flush == pb::Snapshot::RETURNED || !overdue)) {
    fruitless_flush_ns_ = fired_ns;
    fruitless_first_unfinished_ = suspicion.first_unfinished;
    return std::nullopt;
  }
  // If the thread was already waiting at the last flush, that one took the record of its work.
  if (stall && stall->in_call && stall->since_ns < fruitless_flush_ns_ &&
      progress_.LastCorrelation(stall->thread) >= fruitless_first_unfinished_) {
    hang.forced_ns = fruitless_flush_ns_;
  }
  hang.since_ns = std::min(stall ? stall->since_ns : fired_ns - limit_ns_, suspicion.held_since_ns);
  // One hang stalls several threads and ranges in turn. This snapshot shows them all, so they get
  // none of their own.
  reported_until_ns_ = fired_ns - limit_ns_ / 2;
  hang.snapshot.set_forced_flush(flush);
  return std::move(hang);
}

}  // namespace gpuscope::runtime
