#include "runtime/flight/flight.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/loss.h"
#include "core/base/notice.h"
#include "core/format/copier.h"
#include "core/format/losses.h"
#include "runtime/flight/trigger_signal.h"

namespace gpuscope::runtime {
namespace {

using pb::Snapshot;

constexpr size_t kMaxPendingTriggers = 16;
constexpr size_t kMaxReasonBytes = 1024;
constexpr int64_t kLateRecordTimeoutNs = 2 * base::kSecondNs;
constexpr int64_t kBacklogTimeoutNs = 30 * base::kSecondNs;
constexpr int64_t kMaxAfterTriggerNs = 500 * base::kMillisecondNs;

// How much history the ring needs. It is more than the window, because a hang is noticed only once
// it has lasted for its limit, and a slow scope only once it is over.
int64_t TimeToKeepNs(const base::Settings& settings) {
  constexpr int64_t kDetectionDelayNs = 5 * base::kSecondNs;
  const int64_t hang_ns = settings.triggers.hang_ns;
  int64_t keep_ns =
      settings.window_ns + (hang_ns > 0 ? hang_ns + hang_ns / 10 + kDetectionDelayNs : 0);
  for (const base::ScopeRule& rule : settings.triggers.scopes) {
    keep_ns = std::max(keep_ns, 2 * rule.budget_ns);
  }
  if (settings.triggers.slow_step)
    keep_ns = std::max(keep_ns, settings.window_ns + kDetectionDelayNs);
  return keep_ns;
}

// Each kind has its own cooldown, so that slow steps do not swallow an operator's signal.
size_t CooldownIndex(Snapshot::Trigger trigger) {
  return trigger == Snapshot::OUTLIER || trigger == Snapshot::SLOW_STEP ? Snapshot::BUDGET
                                                                        : trigger;
}

}  // namespace

Flight::Flight(Output& output, std::function<bool()> force_flush)
    : settings_(output.settings),
      keep_ns_(TimeToKeepNs(settings_)),
      ring_(output.budget),
      scope_triggers_(settings_.triggers.scopes),
      hang_watch_(settings_.triggers.hang_ns, std::move(force_flush)),
      writer_(output, suppressed_) {
  if (settings_.triggers.slow_step)
    slow_steps_.emplace(*settings_.triggers.slow_step, output.budget.unit_bytes);
}

absl::Status Flight::Start() {
  TakeSignalTicks();  // discards a signal that the parent got before a fork
  absl::Status status = writer_.StartThread();
  if (status.ok() && settings_.triggers.signal != 0) WatchSignal(settings_.triggers.signal);
  return status;
}

void Flight::Request(absl::string_view reason) {
  SnapshotRequest request{Snapshot::CALL, 0, std::string(reason.substr(0, kMaxReasonBytes))};
  const std::lock_guard lock(requests_mutex_);
  if (requests_.size() >= kMaxPendingTriggers) {
    ++suppressed_;
    return;
  }
  request.ticks = base::Ticks();
  requests_.push_back(std::move(request));
}

bool Flight::AwaitWritten(int64_t timeout_ns) const {
  const uint64_t fired = fired_;
  return base::WaitUntil(timeout_ns, [&] { return writer_.jobs_done() + expired_ >= fired; });
}

void Flight::TakeRequests() {
  if (settings_.triggers.signal != 0) WatchSignal(settings_.triggers.signal);
  // A host may call exit from a signal handler that interrupted Request.
  std::vector<SnapshotRequest> requests;
  if (std::unique_lock lock(requests_mutex_, std::defer_lock);
      base::WaitUntil(100 * base::kMillisecondNs, [&] { return lock.try_lock(); })) {
    requests.swap(requests_);
  }
  for (SnapshotRequest& request : requests) taken_requests_.push_back(std::move(request));
  if (const uint64_t ticks = TakeSignalTicks(); ticks != 0) {
    taken_requests_.push_back({Snapshot::SIGNAL, ticks, settings_.triggers.signal_text});
  }
}

bool Flight::WantsBatch(const Watermarks& watermarks) const {
  return !writer_.busy() && NextIsDue(watermarks);
}

void Flight::Add(const pb::State& state, events::Batch& batch, format::Records& open,
                 const Watermarks& watermarks, const GpuStatus& gpu) {
  format::Records& records = batch.records;
  ring_.Add(records, batch.allocating_calls, batch.clock.latest_ns(), watermarks);
  for (const format::Loss& loss : records.losses) {
    if (records.strings[loss.reason] != base::LossName(base::Loss::kCuptiFailed)) continue;
    cupti_failed_ns_ = std::min(cupti_failed_ns_, loss.end_ns());
  }
  Watermarks reached = watermarks;
  if (watermarks.last && gpu.held_since_ns == format::kMaxTimeNs) {
    reached.settled_ns = format::kMaxTimeNs;  // no more will come
  }
  FireRequests(batch.clock);
  FireScopes(records);
  FireSlowSteps(records, open, reached);
  FireHang(records, open, watermarks, gpu);
  if (gpu.backlog) WaitForBacklog(watermarks);
  if (std::exchange(stop_waiting_, false) || watermarks.last) {
    for (Pending& pending : pending_) pending.deadline_ns = 0;
  }
  if (!pending_.empty()) {
    format::Copier(records, open).CopyTable(&format::Records::threads, [](auto&) { return true; });
  }
  // At exit this wait can be long, since the exiting thread has its own, shorter deadline.
  const auto await_writer = [&] {
    return base::WaitUntil(watermarks.last ? 60 * base::kSecondNs : 0,
                           [&] { return !writer_.busy(); });
  };
  while (await_writer() && NextIsDue(watermarks)) {
    SaveNext(state, open, batch.clock.Origin(), reached);
  }
  int64_t keep_from_ns = watermarks.until_ns - keep_ns_;
  for (const Pending& pending : pending_) keep_from_ns = std::min(keep_from_ns, pending.start_ns);
  ring_.DropBefore(keep_from_ns);
  if (watermarks.last) PrintExitNotices();
}

bool Flight::MayFire(Snapshot::Trigger trigger, int64_t time_ns) const {
  const std::optional<int64_t>& last_ns = last_fired_ns_[CooldownIndex(trigger)];
  return pending_.size() < kMaxPendingTriggers &&
         (!last_ns || std::abs(time_ns - *last_ns) >= settings_.cooldown_ns);
}

bool Flight::Admit(Snapshot::Trigger trigger, int64_t time_ns) {
  if (MayFire(trigger, time_ns)) return true;
  ++suppressed_;
  return false;
}

Flight::Pending& Flight::Fire(Snapshot snapshot) {
  const int64_t time_ns = snapshot.time_ns();
  last_fired_ns_[CooldownIndex(snapshot.trigger())] = time_ns;
  snapshot.set_window_ns(settings_.window_ns);
  ++fired_;
  return pending_.emplace_back(Pending{std::move(snapshot), time_ns - settings_.window_ns,
                                       hang_watch_.flushed_until_ns(),
                                       time_ns + kLateRecordTimeoutNs});
}

void Flight::FireRequests(events::TraceClock& clock) {
  for (SnapshotRequest& request : std::exchange(taken_requests_, {})) {
    const int64_t time_ns = clock.FromTicks(request.ticks);
    if (!Admit(request.trigger, time_ns)) continue;
    Snapshot snapshot;
    snapshot.set_trigger(request.trigger);
    snapshot.set_reason(std::move(request.reason));
    snapshot.set_time_ns(time_ns);
    Fire(std::move(snapshot));
  }
}

void Flight::FireScopes(const format::Records& batch) {
  for (const auto& [scope, rule, limit_ns] : scope_triggers_.Check(batch)) {
    const Snapshot::Trigger trigger = rule->budget_ns > 0 ? Snapshot::BUDGET : Snapshot::OUTLIER;
    if (!Admit(trigger, scope->end_ns())) continue;
    Snapshot snapshot;
    snapshot.set_trigger(trigger);
    snapshot.set_reason(rule->text);
    snapshot.set_time_ns(scope->end_ns());
    snapshot.set_scope(rule->scope);
    snapshot.set_thread(scope->thread);
    snapshot.set_scope_start_ns(scope->start_ns);
    snapshot.set_scope_duration_ns(scope->duration_ns);
    snapshot.set_limit_ns(limit_ns);
    Pending& pending = Fire(std::move(snapshot));
    pending.start_ns = std::min(pending.start_ns, scope->start_ns - 1);
  }
}

void Flight::FireSlowSteps(const format::Records& batch, const format::Records& open,
                           const Watermarks& watermarks) {
  if (!slow_steps_ || !settings_.triggers.slow_step) return;
  for (const SlowStepWatch::SlowStep& step : slow_steps_->Check(batch, open, watermarks)) {
    if (!Admit(Snapshot::SLOW_STEP, step.end_ns())) continue;
    Snapshot snapshot;
    snapshot.set_trigger(Snapshot::SLOW_STEP);
    snapshot.set_reason(settings_.triggers.slow_step->text);
    snapshot.set_time_ns(step.end_ns());
    snapshot.set_thread(step.thread);
    snapshot.set_scope_start_ns(step.end_ns() - step.working_ns);
    snapshot.set_scope_duration_ns(step.working_ns);
    snapshot.set_expected_ns(step.expected_ns);
    snapshot.set_limit_ns(step.limit_ns);
    Pending& pending = Fire(std::move(snapshot));
    // Some ordinary steps must come before even a step that outlasts the window.
    pending.start_ns -= step.working_ns;
  }
}

void Flight::FireHang(const format::Records& batch, const format::Records& open,
                      const Watermarks& watermarks, const GpuStatus& gpu) {
  std::optional<HangWatch::Hang> hang =
      hang_watch_.Check(batch, open, watermarks, gpu, MayFire(Snapshot::HANG, watermarks.until_ns));
  if (!hang && ring_.WillSoonDrop(hang_watch_.suspected_ns())) {
    hang = hang_watch_.ConcludeEarly(watermarks.until_ns);
  }
  if (!hang) return;
  hang->snapshot.set_reason(settings_.triggers.hang_text);
  Pending& pending = Fire(std::move(hang->snapshot));
  pending.start_ns = hang->since_ns - settings_.window_ns;
  pending.forced_ns = hang->forced_ns;
}

// Extends the wait for late records: behind one long kernel, CUPTI withholds the work of every
// stream until it ends. Not for a hang, which has had its forced flush, nor for a snapshot that was
// told to stop waiting.
void Flight::WaitForBacklog(const Watermarks& watermarks) {
  for (Pending& pending : pending_) {
    if (pending.snapshot.trigger() == Snapshot::HANG || pending.deadline_ns == 0) continue;
    pending.deadline_ns = std::min(watermarks.until_ns + kLateRecordTimeoutNs,
                                   pending.snapshot.time_ns() + kBacklogTimeoutNs);
  }
}

bool Flight::NextIsDue(const Watermarks& watermarks) const {
  if (pending_.empty()) return false;
  const Pending& next = pending_.front();
  return watermarks.settled_ns > next.snapshot.time_ns() + 1 ||
         watermarks.until_ns >= next.deadline_ns || ring_.WillSoonDrop(next.snapshot.time_ns());
}

void Flight::SaveNext(const pb::State& state, const format::Records& open, int64_t origin_ns,
                      const Watermarks& watermarks) {
  const Pending next = std::move(pending_.front());
  pending_.pop_front();
  const int64_t time_ns = next.snapshot.time_ns();
  if (ring_.complete_from_ns() > time_ns) {  // the ring dropped its records meanwhile
    ++suppressed_;
    ++expired_;
    return;
  }
  SnapshotJob job{ring_.earlier().Copy(), ring_.segments(), state, {}};
  *job.state.mutable_snapshot() = next.snapshot;
  job.state.set_start_ns(
      std::min(std::max({next.start_ns, ring_.complete_from_ns(), origin_ns}), time_ns));
  // Past the settled time there would be scopes without their GPU work.
  job.state.set_until_ns(std::clamp(std::min(watermarks.settled_ns - 1, watermarks.until_ns),
                                    time_ns + 1, time_ns + kMaxAfterTriggerNs));
  format::CopyAll(open, job.open);
  job.settled_ns = watermarks.settled_ns;
  job.forced_ns = next.forced_ns;
  job.cupti_failed_earlier = cupti_failed_ns_ < job.state.start_ns();
  writer_.Submit(std::move(job));
}

std::string Flight::DescribeForCrash(pb::State state, const format::Records& threads) {
  state.set_start_ns(std::max(state.start_ns(), ring_.complete_from_ns()));
  state.mutable_snapshot()->set_trigger(Snapshot::CRASH);
  state.mutable_snapshot()->set_window_ns(settings_.window_ns);
  state.mutable_snapshot()->set_suppressed(suppressed_);
  EarlierAllocations earlier = ring_.earlier().Copy();
  format::Records rows;
  format::CopyAll(earlier.Finish(), rows);
  format::Copier(threads, rows).CopyTable(&format::Records::threads, [](auto&) { return true; });
  // These two hold until the death, whenever that comes.
  const auto add_lasting = [&](base::Loss loss, uint64_t count) {
    format::AddLoss(rows, loss, count, state.start_ns(), format::kMaxTimeNs);
  };
  add_lasting(base::Loss::kLiveAllocationLimit, earlier.forgotten());
  add_lasting(base::Loss::kCuptiFailed, cupti_failed_ns_ < state.start_ns() ? 1 : 0);
  return ring_.Pack(rows, state).value_or("");
}

void Flight::PrintExitNotices() const {
  for (const std::string& rule : scope_triggers_.RulesThatNeverMatched()) {
    base::Notice(absl::StrCat("GPUSCOPE_TRIGGER: no scope or range that \"", rule.substr(0, 80),
                              "\" names ever ended"));
  }
  if (slow_steps_ && slow_steps_->overflows() > 0) {
    base::Notice(absl::StrCat("GPUSCOPE_TRIGGER: \"slow\" skipped steps ", slow_steps_->overflows(),
                              " times, for want of GPUSCOPE_MEMORY"));
  } else if (slow_steps_ && slow_steps_->JudgedNothing()) {
    base::Notice("GPUSCOPE_TRIGGER: \"slow\" saw too few steps to judge any");
  }
  if (suppressed_ > 0) {
    base::Notice(absl::StrCat("suppressed ", suppressed_.load(), " more triggers"));
  }
}

}  // namespace gpuscope::runtime
