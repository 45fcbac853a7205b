#include "runtime/flight/progress.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/clock.h"
#include "core/model/call_classifier.h"
#include "core/model/name_kinds.h"

namespace gpuscope::runtime {
namespace {

constexpr size_t kMaxStepNames = 1024;
constexpr size_t kMaxClassifiedNameBytes = 256;
// Past this many, threads that have nothing open are forgotten.
constexpr size_t kMaxRememberedThreads = 1024;
constexpr uint64_t kMaxFlagBytes = 8;
constexpr int64_t kMinRealWaitNs = 2 * base::kMillisecondNs;

struct NameTraits {
  size_t hash = 0;
  model::NameKind kind = model::NameKind::kOther;
  bool polls = false;  // its end only means that the thread will try again
};

// Classifies each site of some records once.
class SiteTraits {
 public:
  explicit SiteTraits(const format::Records& records)
      : records_(records), by_site_(records.sites.size()) {}

  const NameTraits& Of(const format::Scope& scope) {
    std::optional<NameTraits>& traits = by_site_[scope.site];
    if (traits) return *traits;
    const absl::string_view name =
        records_.strings[records_.sites[scope.site].name].substr(0, kMaxClassifiedNameBytes);
    const std::string lower = absl::AsciiStrToLower(name);
    return traits.emplace(
        NameTraits{absl::HashOf(name), model::KindOfName(name),
                   absl::StrContains(lower, "poll") || absl::StrContains(lower, "retry")});
  }

 private:
  const format::Records& records_;
  std::vector<std::optional<NameTraits>> by_site_;
};

// Downloading one word is how a host polls a flag on the device.
bool ReadsFlag(const format::Shape& shape) {
  return shape.kind == pb::OPERATION_MEMCPY && shape.direction == pb::COPY_DTOH &&
         shape.bytes <= kMaxFlagBytes;
}

}  // namespace

void Progress::NoteCuda(const format::Records& batch, int64_t until_ns) {
  using cuda_api::CallRole;
  absl::flat_hash_set<uint64_t> flag_reads;
  for (const format::Operation& operation : batch.operations) {
    if (ReadsFlag(batch.shapes[operation.shape])) {
      flag_reads.insert(operation.correlation);
    } else if (operation.end_ns() <= until_ns) {
      completed_ns_ = std::max(completed_ns_, operation.end_ns());
    }
  }
  process_ns_ = std::max(process_ns_, completed_ns_);
  model::CallClassifier classifier(batch);
  for (const format::Call& call : batch.calls) {
    if (call.result != 0 || call.end_ns() > until_ns) continue;
    const cuda_api::CallInfo info = classifier.Classify(call);
    const bool asks = info.role == CallRole::kOther && !info.Has(cuda_api::kLoadsCode) &&
                      !info.Has(cuda_api::kPinsMemory);
    const bool awaited_nothing = info.role == CallRole::kSync && completed_ns_ < call.start_ns &&
                                 call.duration_ns < limit_ns_;
    if (asks || awaited_nothing || flag_reads.contains(call.correlation)) continue;
    Thread& thread = threads_[call.thread];
    thread.progress_ns = std::max(thread.progress_ns, call.end_ns());
    if (!info.Has(cuda_api::kQueuesKernels)) continue;
    thread.last_correlation = std::max(thread.last_correlation, call.correlation);
    NoteLaunch(call.thread, call.start_ns);
  }
  for (const auto& [id, thread] : threads_) {
    if (IsWorker(thread)) process_ns_ = std::max(process_ns_, thread.progress_ns);
  }
}

void Progress::NoteLaunch(uint32_t id, int64_t time_ns) {
  Thread& thread = threads_[id];
  thread.first_launch_ns = std::min(thread.first_launch_ns, time_ns);
  thread.last_launch_ns = std::max(thread.last_launch_ns, time_ns);
  if (last_launcher_ == id) return;
  if (!last_launcher_ || threads_.at(*last_launcher_).last_launch_ns < time_ns) last_launcher_ = id;
}

void Progress::NoteScopes(const format::Records& batch, const format::Records& open,
                          int64_t now_ns) {
  NoteEnded(batch);
  NoteOpen(open, now_ns);
  const int64_t launch_ns = last_launcher_ ? threads_.at(*last_launcher_).last_launch_ns : -1;
  for (const auto& [id, thread] : threads_) {
    // A thread that has been waiting for work ever since the last launch has yet to get its first.
    const bool is_new_worker = thread.open.idle && thread.first_idle_ns > launch_ns;
    if (!last_launcher_ || is_new_worker || IsWorker(thread)) {
      process_ns_ = std::max(process_ns_, thread.progress_ns);
    }
  }
  if (threads_.size() <= kMaxRememberedThreads) return;
  absl::erase_if(threads_, [&](const auto& entry) {
    const Open& held = entry.second.open;
    return entry.first != last_launcher_ && held.call_ns == kNever && held.outermost_ns == kNever;
  });
}

void Progress::NoteEnded(const format::Records& batch) {
  SiteTraits sites(batch);
  for (const format::Scope& scope : batch.scopes) {
    if (scope.kind == pb::SCOPE_MARK || scope.state != pb::SCOPE_CLOSED) continue;
    if (scope.end_thread != 0) continue;
    const NameTraits& name = sites.Of(scope);
    if (name.polls) continue;
    if (name.kind == model::NameKind::kStep) NoteLaunch(scope.thread, scope.end_ns());
    Thread& thread = threads_[scope.thread];
    thread.progress_ns = std::max(thread.progress_ns, scope.end_ns());
    if (name.kind == model::NameKind::kIdle) {
      thread.first_idle_ns = std::min(thread.first_idle_ns, scope.start_ns);
    } else if (thread.first_launch_ns < scope.end_ns() && scope.start_ns <= thread.last_launch_ns &&
               thread.first_launch_ns < thread.last_launch_ns) {
      if (step_names_.size() >= kMaxStepNames) step_names_.clear();  // those that recur come back
      step_names_.insert(name.hash);
    }
  }
}

void Progress::NoteOpen(const format::Records& open, int64_t now_ns) {
  for (auto& [id, thread] : threads_) thread.open = {};
  oldest_range_ns_ = kNever;
  SiteTraits sites(open);
  for (const format::Scope& scope : open.scopes) {
    if (scope.state != pb::SCOPE_OPEN) continue;
    const NameTraits& name = sites.Of(scope);
    if (name.kind == model::NameKind::kIdle) {
      Thread& thread = threads_[scope.thread];
      thread.open.idle = true;
      thread.first_idle_ns = std::min(thread.first_idle_ns, scope.start_ns);
      thread.progress_ns = std::max(thread.progress_ns, now_ns);
    } else if (scope.kind == pb::SCOPE_NESTED) {
      Thread& thread = threads_[scope.thread];
      Open& held = thread.open;
      held.outermost_ns = std::min(held.outermost_ns, scope.start_ns);
      // A client may give its wait the name that a worker gives the work.
      const bool may_work = thread.last_launch_ns >= 0 || name.kind == model::NameKind::kStep;
      held.in_step |= may_work && step_names_.contains(name.hash);
      if (scope.start_ns < now_ns - limit_ns_) {
        held.overdue_ns = std::max(held.overdue_ns, scope.start_ns);
      }
      if (!name.polls) thread.progress_ns = std::max(thread.progress_ns, scope.start_ns);
    } else if (scope.start_ns < oldest_range_ns_) {
      oldest_range_ns_ = scope.start_ns;
      oldest_range_thread_ = scope.thread;
    }
  }
  // The thread got as far as this wait, which is known long before CUPTI's records say so.
  for (const format::Call& call : open.open_calls) {
    Thread& thread = threads_[call.thread];
    thread.open.call_ns = call.start_ns;
    if (now_ns - call.start_ns < kMinRealWaitNs) continue;
    thread.progress_ns = std::max(thread.progress_ns, call.start_ns);
  }
}

void Progress::ExpectWorkUntil(uint64_t correlation, int64_t until_ns) {
  expected_until_ns_ = std::max(expected_until_ns_, until_ns);
  process_ns_ = std::max(process_ns_, until_ns);
  for (auto& [id, thread] : threads_) {
    if (thread.last_correlation < correlation) continue;
    thread.progress_ns = std::max(thread.progress_ns, until_ns);
  }
}

// A thread whose launches were over before the latest launcher's began has handed the GPU over, as
// a main thread does after warming up.
bool Progress::IsWorker(const Thread& thread) const {
  return last_launcher_ && thread.last_launch_ns >= threads_.at(*last_launcher_).first_launch_ns;
}

bool Progress::AnswersForItself(uint32_t id, const Thread& thread) const {
  const bool loops = thread.first_launch_ns < thread.last_launch_ns;
  return thread.open.in_step || (id != last_launcher_ && loops && IsWorker(thread));
}

std::optional<Progress::Stall> Progress::FindStall(int64_t from_ns, int64_t now_ns) const {
  std::optional<Stall> best;
  std::tuple<int, int64_t, uint32_t> best_rank;
  // What may only be waiting for something else has a lower `order`.
  const auto consider = [&](int order, const Stall& stall) {
    if (stall.since_ns < from_ns || stall.since_ns >= now_ns - limit_ns_) return;
    const std::tuple rank(order, order < 2 ? stall.scope_start_ns.value_or(0) : -stall.since_ns,
                          stall.thread);
    if (best && rank < best_rank) return;
    best = stall;
    best_rank = rank;
  };
  // Requests that arrive during a stall of the process are part of that stall.
  const bool process_is_news = process_ns_ >= from_ns;
  for (const auto& [id, thread] : threads_) {
    const Open& open = thread.open;
    std::optional<int64_t> scope_ns;
    if (open.overdue_ns >= 0) scope_ns = open.overdue_ns;
    if (open.call_ns != kNever) {
      consider(4, {std::max(open.call_ns, expected_until_ns_), id, scope_ns, /*in_call=*/true});
    }
    if (!scope_ns || open.call_ns < now_ns - limit_ns_) continue;
    const int64_t own_ns = std::max(thread.progress_ns, open.outermost_ns);
    if (AnswersForItself(id, thread)) {
      consider(3, {own_ns, id, scope_ns});
    } else if (process_is_news) {
      consider(id == last_launcher_ ? 2 : 1, {std::max(own_ns, process_ns_), id, scope_ns});
    }
  }
  if (process_is_news) {
    consider(0, {std::max(oldest_range_ns_, process_ns_), oldest_range_thread_, oldest_range_ns_});
  }
  return best;
}

uint64_t Progress::LastCorrelation(uint32_t thread) const {
  const auto found = threads_.find(thread);
  return found == threads_.end() ? 0 : found->second.last_correlation;
}

}  // namespace gpuscope::runtime
