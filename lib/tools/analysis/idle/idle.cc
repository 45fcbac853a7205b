#include "tools/analysis/idle/idle.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "core/base/clock.h"
#include "core/base/loss.h"
#include "core/model/attribution.h"
#include "core/model/interval_set.h"
#include "core/model/left_out.h"
#include "core/model/search.h"
#include "core/model/sorting.h"
#include "tools/analysis/idle/unseen_work.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;
using model::kNoRow;

// The time that a damaged chunk covered is unknown. In a trace that has one, any gap this long may
// be the missing chunk, so its cause is unknown.
constexpr int64_t kMinChunkNs = 10 * base::kMillisecondNs;

void FindBlockingCalls(const model::Trace& trace, const std::vector<CallRole>& roles, Idle& idle) {
  idle.call_copy.assign(roles.size(), kNoRow);
  for (auto row = static_cast<uint32_t>(trace.records.operations.size()); row-- > 0;) {
    const uint32_t call = trace.operation_call[row];
    if (call != kNoRow &&
        trace.ShapeOf(trace.records.operations[row]).kind == pb::OPERATION_MEMCPY) {
      idle.call_copy[call] = row;
    }
  }
  idle.call_blocks.resize(roles.size());
  for (size_t call = 0; call < roles.size(); ++call) {
    const CallRole role = roles[call];
    const format::Shape& copy = idle.call_copy[call] == kNoRow
                                    ? trace.records.shapes[0]
                                    : trace.ShapeOf(trace.records.operations[idle.call_copy[call]]);
    const bool stays_on_devices =
        copy.direction == pb::COPY_DTOD || copy.direction == pb::COPY_PTOP;
    idle.call_blocks[call] = role == CallRole::kSync || role == CallRole::kAllocate ||
                             role == CallRole::kFree ||
                             (role == CallRole::kCopy && !stays_on_devices) ||
                             (role == CallRole::kAsyncCopy && IsPageableCopy(copy));
  }
}

IdleCause CauseOfCall(CallRole role, bool blocks) {
  if (cuda_api::BuildsGraph(role)) return IdleCause::kGraphBuilding;
  if (role == CallRole::kAllocate || role == CallRole::kFree || role == CallRole::kPoolMemory) {
    return IdleCause::kAllocation;
  }
  return blocks ? IdleCause::kBlockingCall : IdleCause::kLaunching;
}

// One call, or a whole stream capture from its begin to its end. It starts when its call does, or
// when the thread's previous activity ends if that is later.
struct Activity {
  int64_t end_ns;
  uint32_t thread;
  uint32_t call;
};

// In order of thread and time, and without overlap.
std::vector<Activity> ListActivities(const model::Trace& trace,
                                     const std::vector<CallRole>& roles) {
  std::vector<Activity> activities;
  activities.reserve(roles.size());
  size_t open_capture = SIZE_MAX;
  for (uint32_t row = 0; row < roles.size(); ++row) {
    const format::Call& call = trace.records.calls[row];
    const bool same_thread = !activities.empty() && activities.back().thread == call.thread;
    if (!same_thread) open_capture = SIZE_MAX;
    const int64_t end_ns = std::max(call.end_ns(), same_thread ? activities.back().end_ns : 0);
    if (roles[row] == CallRole::kEndCapture && open_capture != SIZE_MAX) {
      activities.resize(std::exchange(open_capture, SIZE_MAX) + 1);
      activities.back().end_ns = end_ns;
      continue;
    }
    if (roles[row] == CallRole::kBeginCapture) open_capture = activities.size();
    activities.push_back({end_ns, call.thread, row});
  }
  return activities;
}

// When the program had work to do: the times when a user's scope is open on any thread. That holds
// only if over half of the operations are launched during such times. Otherwise the scopes, such as
// a library's few ranges, say nothing about the time between them, and all time counts as working.
// If the settings left NVTX out, the time outside scopes stays uncovered, and its cause is unknown.
model::IntervalSet FindWorkingTime(const model::Trace& trace) {
  const format::Records& records = trace.records;
  std::vector<format::Interval> open;
  for (const format::Scope& scope : records.scopes) {
    const bool is_inside = !open.empty() && scope.start_ns >= open.back().start_ns &&
                           scope.end_ns() <= open.back().end_ns();
    if (!is_inside && records.sites[scope.site].role == pb::SITE_USER) open.push_back(scope);
  }
  model::IntervalSet working(std::move(open));
  int64_t inside_minus_outside = 0;
  size_t hint = 0;
  for (const uint32_t call : trace.operation_call) {
    if (call != kNoRow)
      inside_minus_outside += working.At(records.calls[call].start_ns, hint).first ? 1 : -1;
  }
  const bool lacks_scopes = model::LeftOut(trace.state, base::Detail::kNvtx);
  return inside_minus_outside > 0 || lacks_scopes ? working
                                                  : model::IntervalSet({{0, format::kMaxTimeNs}});
}

// Adds to `lost` the times from which GPU records may be missing.
model::IntervalSet FindLostTime(const format::Records& records,
                                std::vector<format::Interval> lost) {
  for (const format::Loss& loss : records.losses) {
    const absl::string_view reason = records.strings[loss.reason];
    if (absl::StartsWith(reason, "cupti_") || absl::StartsWith(reason, "disk_") ||
        reason == base::LossName(base::Loss::kInvalidTimestamps) ||
        reason == base::LossName(base::Loss::kAttachedLate)) {
      lost.push_back({loss.start_ns, std::max(loss.duration_ns, int64_t{1})});
    }
  }
  return model::IntervalSet(std::move(lost));
}

class GapSplitter {
 public:
  GapSplitter(const model::Trace& trace, const std::vector<CallRole>& roles, const Idle& idle)
      : trace_(trace),
        roles_(roles),
        call_blocks_(idle.call_blocks),
        activities_(ListActivities(trace, roles)),
        working_(FindWorkingTime(trace)),
        lost_(FindLostTime(trace.records, TimesOfUnrecordedWork(trace))),
        damaged_(trace.losses.contains(std::string(base::LossName(base::Loss::kDamagedChunk)))) {
    for (const model::Wait& wait : trace.waits) {
      if (wait.sync.kind != pb::SYNC_STREAM_WAIT_EVENT) continue;
      stream_waits_.emplace_back(wait.sync.context, wait.sync.stream, wait.sync.correlation);
    }
    absl::c_sort(stream_waits_);
    if (stream_waits_.empty()) return;
    ends_ns_.reserve(trace.records.operations.size());
    for (const format::Operation& row : trace.records.operations) ends_ns_.push_back(row.end_ns());
    model::SortRows(ends_ns_, std::less<>());
  }

  // Splits the gap from `from_ns` to the start of the operation in `row`. Until that operation's
  // launch call returns, the cause is whatever the launching thread was doing. Then comes any wait
  // for another stream, and the rest is launch latency.
  // `previous_correlation` is that of the previous operation on the same stream.
  void Split(int64_t from_ns, uint32_t row, uint64_t previous_correlation, IdlePieces& pieces) {
    pieces_ = &pieces;
    const format::Operation& operation = trace_.records.operations[row];
    const format::Interval gap{from_ns, operation.start_ns - from_ns};
    next_ = {};
    next_.start_ns = from_ns;
    next_.device = trace_.ShapeOf(operation).device;
    next_.operation = row;
    const uint32_t launch = trace_.operation_call[row];
    if (launch == kNoRow || lost_.Within(gap) > 0 || (damaged_ && gap.duration_ns >= kMinChunkNs)) {
      return AddUntil(gap.end_ns(), IdleCause::kUnknown);
    }
    const format::Call& call = trace_.records.calls[launch];
    SplitHostTime(call.thread, std::min(gap.end_ns(), call.end_ns()));
    AddUntil(EndOfStreamWait(operation, previous_correlation), IdleCause::kOtherStream);
    AddUntil(gap.end_ns(), lacks_stream_waits_ ? IdleCause::kUnknown : IdleCause::kLaunchLatency);
  }

 private:
  // Adds a piece from the end of the previous piece to `end_ns`, unless it would be empty.
  void AddUntil(int64_t end_ns, IdleCause cause, uint32_t call = kNoRow, uint32_t scope = kNoRow) {
    if (end_ns <= next_.start_ns) return;
    next_.duration_ns = end_ns - next_.start_ns;
    next_.cause = cause;
    next_.call = call;
    next_.scope = scope;
    pieces_->Add(next_);
    next_.start_ns = end_ns;
  }

  void SplitHostTime(uint32_t thread, int64_t end_ns) {
    while (next_.start_ns < end_ns) {
      const int64_t now_ns = next_.start_ns;
      const auto [is_working, change_ns] = working_.At(now_ns, working_hint_);
      const int64_t until_ns = std::min(end_ns, change_ns);
      activity_hint_ =
          model::PartitionPointFrom(activities_, activity_hint_, [&](const Activity& a) {
            return std::pair(a.thread, a.end_ns) <= std::pair(thread, now_ns);
          });
      const Activity* const activity = activities_.data() + activity_hint_;
      const bool any_left = activity_hint_ < activities_.size() && activity->thread == thread;
      const int64_t start_ns = any_left ? trace_.records.calls[activity->call].start_ns : INT64_MAX;
      if (!is_working) {
        AddUntil(until_ns, lacks_scopes_ ? IdleCause::kUnknown : IdleCause::kWaitingForWork);
      } else if (start_ns <= now_ns) {
        const uint32_t call = activity->call;
        AddUntil(std::min(until_ns, activity->end_ns),
                 CauseOfCall(roles_[call], call_blocks_[call]), call, trace_.call_scope[call]);
      } else {
        AddHostCode(thread, std::min(until_ns, start_ns));
      }
    }
  }

  // Adds one piece, which ends early if the thread's innermost scope changes.
  void AddHostCode(uint32_t thread, int64_t end_ns) {
    const auto [scope, change_ns] =
        model::InnermostScopeAndChange(trace_, thread, next_.start_ns, scope_hint_);
    AddUntil(std::min(end_ns, change_ns), IdleCause::kHostCode, kNoRow, scope);
  }

  // If the stream was told to wait for an event between its previous operation and `operation`,
  // returns when that wait ended, and otherwise 0. This device is idle, so the awaited work ran on
  // another device. It is taken to be the last operation to end before `operation` starts.
  int64_t EndOfStreamWait(const format::Operation& operation, uint64_t previous_correlation) const {
    const format::Shape& shape = trace_.ShapeOf(operation);
    const auto wait = absl::c_upper_bound(
        stream_waits_, std::tuple(shape.context, shape.stream, previous_correlation));
    if (wait == stream_waits_.end() ||
        *wait > std::tuple(shape.context, shape.stream, operation.correlation)) {
      return 0;
    }
    const auto later =
        absl::c_lower_bound(ends_ns_, operation.start_ns + (operation.duration_ns > 0 ? 1 : 0));
    return later == ends_ns_.begin() ? 0 : *std::prev(later);
  }

  const model::Trace& trace_;
  const std::vector<CallRole>& roles_;
  const std::vector<bool>& call_blocks_;
  const std::vector<Activity> activities_;
  const model::IntervalSet working_;
  const model::IntervalSet lost_;
  const bool damaged_;
  const bool lacks_scopes_ = model::LeftOut(trace_.state, base::Detail::kNvtx);
  const bool lacks_stream_waits_ =
      model::LeftOut(trace_.state, base::Detail::kSyncs) && trace_.state.contexts_size() > 1;
  // Sorted tuples of context, stream and correlation id.
  std::vector<std::tuple<uint32_t, uint32_t, uint64_t>> stream_waits_;
  std::vector<int64_t> ends_ns_;  // sorted; of all operations
  size_t working_hint_ = 0, activity_hint_ = 0, scope_hint_ = 0;
  IdlePieces* pieces_ = nullptr;
  IdlePiece next_;
};

}  // namespace

absl::string_view IdleCauseName(IdleCause cause) {
  static constexpr absl::string_view kNames[kIdleCauses] = {
      "blocking_call",    "allocation",     "graph_building", "launching", "host_code",
      "waiting_for_work", "launch_latency", "other_stream",   "unknown"};
  return kNames[static_cast<size_t>(cause)];
}

Idle SplitIdle(const model::Trace& trace, const std::vector<CallRole>& call_role) {
  Idle idle;
  FindBlockingCalls(trace, call_role, idle);
  GapSplitter splitter(trace, call_role, idle);
  absl::flat_hash_map<uint32_t, int64_t> busy_until_ns;                           // by device
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint64_t> last_correlation;  // by stream
  for (uint32_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Operation& operation = trace.records.operations[row];
    const format::Shape& shape = trace.ShapeOf(operation);
    int64_t& until_ns = busy_until_ns.try_emplace(shape.device, operation.start_ns).first->second;
    const uint64_t previous =
        std::exchange(last_correlation[{shape.context, shape.stream}], operation.correlation);
    if (operation.start_ns > until_ns) {
      splitter.Split(until_ns, row, previous, idle.pieces[shape.device]);
    }
    until_ns = std::max(until_ns, operation.end_ns());
  }
  return idle;
}

}  // namespace gpuscope::analysis
