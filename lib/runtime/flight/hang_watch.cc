#include "runtime/flight/hang_watch.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "core/base/clock.h"

namespace gpuscope::runtime {
namespace {

constexpr int64_t kForcedFlushTimeoutNs = 2 * base::kSecondNs;
constexpr size_t kMaxReportedNames = 1024;
constexpr size_t kMaxScopeNameBytes = 1024;

absl::string_view NameOf(const format::Records& records, const format::Scope& scope) {
  return records.strings[records.sites[scope.site].name];
}

}  // namespace

std::optional<HangWatch::Hang> HangWatch::Check(const format::Records& batch,
                                                const format::Records& open,
                                                const Watermarks& watermarks, const GpuStatus& gpu,
                                                bool may_fire) {
  if (limit_ns_ == 0) return std::nullopt;
  const int64_t now_ns = watermarks.until_ns;
  NoteScopeEnds(batch, open);
  if (flush_is_partly_read_) flushed_until_ns_ = now_ns + 1;
  flush_is_partly_read_ &= gpu.forcing;
  if (suspicion_) {
    NoteFlushed(batch);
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

void HangWatch::NoteScopeEnds(const format::Records& batch, const format::Records& open) {
  absl::flat_hash_map<uint32_t, int64_t> ends;
  for (const format::Scope& scope : open.scopes) ends[scope.thread] = last_end_ns_[scope.thread];
  last_end_ns_ = std::move(ends);
  for (const format::Scope& scope : batch.scopes) {
    const auto end = last_end_ns_.find(scope.thread);
    if (end != last_end_ns_.end()) end->second = std::max(end->second, scope.end_ns());
  }
}

bool HangWatch::HasRecentScopeEnd(const format::Scope& scope, int64_t now_ns) const {
  return scope.kind == pb::SCOPE_NESTED && last_end_ns_.at(scope.thread) > now_ns - limit_ns_;
}

// Returns the innermost scope that has been open past the limit. If other scopes keep ending inside
// it, it may be a stuck loop, or open by design, like one for each worker or connection. Such a
// scope gets only one snapshot for each name.
const format::Scope* HangWatch::FindStuckScope(const format::Records& open, int64_t now_ns) const {
  const format::Scope* innermost = nullptr;
  for (const format::Scope& scope : open.scopes) {
    if (scope.state != pb::SCOPE_OPEN || scope.start_ns < reported_until_ns_ ||
        scope.start_ns >= now_ns - limit_ns_) {
      continue;
    }
    const bool known = reported_names_.size() >= kMaxReportedNames ||
                       reported_names_.contains(absl::HashOf(NameOf(open, scope)));
    if (known && HasRecentScopeEnd(scope, now_ns)) continue;
    if (innermost == nullptr || scope.start_ns >= innermost->start_ns) innermost = &scope;
  }
  return innermost;
}

std::optional<HangWatch::Suspicion> HangWatch::Suspect(const format::Records& open, int64_t now_ns,
                                                       const GpuStatus& gpu) {
  Suspicion suspicion;
  pb::Snapshot& snapshot = suspicion.hang.snapshot;
  int64_t& since_ns = suspicion.hang.since_ns = now_ns;
  if (const format::Scope* scope = FindStuckScope(open, now_ns)) {
    snapshot.set_scope(std::string(NameOf(open, *scope).substr(0, kMaxScopeNameBytes)));
    snapshot.set_thread(scope->thread);
    snapshot.set_scope_start_ns(scope->start_ns);
    snapshot.set_scope_duration_ns(now_ns - scope->start_ns);
    since_ns = scope->start_ns;
  }
  for (const format::Call& call : open.open_calls) {
    if (call.start_ns >= reported_until_ns_ && call.start_ns < now_ns - limit_ns_) {
      since_ns = std::min(since_ns, call.start_ns);
    }
  }
  suspicion.on_host = since_ns < now_ns;
  // The work may have been launched some time after its buffer was lent.
  const int64_t margin_ns = std::max(limit_ns_ / 10, base::kSecondNs);
  const bool withheld = gpu.usable && !gpu.forcing && gpu.held_since_ns >= last_forced_ns_ &&
                        gpu.held_since_ns < now_ns - limit_ns_ - margin_ns;
  if (!suspicion.on_host && !withheld) return std::nullopt;
  // The names are noted now, since the scopes may have ended by the time the forced flush returns.
  for (const format::Scope& scope : open.scopes) {
    if (suspicion.on_host && scope.start_ns < now_ns - limit_ns_ / 2 &&
        reported_names_.size() < kMaxReportedNames) {
      reported_names_.insert(absl::HashOf(NameOf(open, scope)));
    }
  }
  if (withheld) since_ns = std::min(since_ns, gpu.held_since_ns);
  snapshot.set_trigger(pb::Snapshot::HANG);
  snapshot.set_time_ns(now_ns);
  snapshot.set_limit_ns(limit_ns_);
  suspicion.hang.forced_ns = flushed_until_ns_;
  return suspicion;
}

void HangWatch::NoteFlushed(const format::Records& batch) {
  Suspicion& suspicion = *suspicion_;
  for (const format::Operation& operation : batch.unfinished) {
    if (operation.correlation == 0) continue;
    suspicion.first_unfinished = std::min(suspicion.first_unfinished, operation.correlation);
  }
  for (const format::Call& call : batch.calls) {
    if (call.correlation == 0 || call.start_ns < suspicion.hang.forced_ns - limit_ns_) continue;
    suspicion.first_recent_call = std::min(suspicion.first_recent_call, call.correlation);
  }
}

std::optional<HangWatch::Hang> HangWatch::Conclude(int64_t now_ns,
                                                   pb::Snapshot::ForcedFlush flush) {
  Suspicion suspicion = *std::exchange(suspicion_, std::nullopt);
  const int64_t fired_ns = suspicion.hang.snapshot.time_ns();
  // Only a buffer lent after this time can raise another suspicion.
  if (suspicion.hang.forced_ns == fired_ns || !suspicion.on_host) last_forced_ns_ = fired_ns;
  if (flush == pb::Snapshot::RETURNED) flushed_until_ns_ = now_ns + 1;
  // A GPU that is never idle also keeps a buffer out, so the work must be old. Correlation ids
  // grow, so it is old if its id is below that of every recent call.
  const bool old_work = suspicion.first_unfinished < suspicion.first_recent_call;
  if (!suspicion.on_host && flush == pb::Snapshot::RETURNED && !old_work) return std::nullopt;
  // One hang takes its call and each scope around it past the limit in turn. This snapshot shows
  // them all, so they get none of their own.
  reported_until_ns_ = fired_ns - limit_ns_ / 2;
  suspicion.hang.snapshot.set_forced_flush(flush);
  return std::move(suspicion.hang);
}

}  // namespace gpuscope::runtime
