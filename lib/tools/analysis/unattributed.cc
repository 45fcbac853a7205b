#include "tools/analysis/unattributed.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/model/attribution.h"

namespace gpuscope::analysis {
namespace {

// Counts the scopes that are open at any time, apart for each key, such as a thread.
class OpenScopeCounter {
 public:
  struct Open {
    uint32_t count = 0;
    uint32_t only_row = 0;  // the sum of their rows, so meaningful if there is one
  };

  void Add(uint32_t key, int64_t from_ns, int64_t until_ns, uint32_t row) {
    changes_.push_back({{key, from_ns}, {1, row}});
    changes_.push_back({{key, until_ns}, {0 - 1U, 0 - row}});
  }

  // Call between Add and At.
  void Finish() {
    absl::c_sort(changes_, [](const auto& a, const auto& b) { return a.first < b.first; });
    for (size_t i = 1; i < changes_.size(); ++i) {
      changes_[i].second.count += changes_[i - 1].second.count;
      changes_[i].second.only_row += changes_[i - 1].second.only_row;
    }
  }

  Open At(uint32_t key, int64_t time_ns) const {
    const auto later = absl::c_partition_point(
        changes_, [&](const auto& change) { return change.first <= std::pair(key, time_ns); });
    return later == changes_.begin() ? Open() : (later - 1)->second;
  }

 private:
  std::vector<std::pair<std::pair<uint32_t, int64_t>, Open>> changes_;
};

class WorkAccountant {
 public:
  WorkAccountant(const model::Trace& trace, model::ScopeWork& work, AttributionSummary& summary)
      : trace_(trace), records_(trace.records), work_(work), summary_(summary) {}

  void Run() {
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      const model::GpuWork work = model::WorkOf(trace_, records_.operations[row]);
      summary_.all.Add(work);
      if (const std::optional<Reason> reason = Account(row, work)) Unattributed(*reason).Add(work);
    }
    ChargeRangesOfOtherThreads();
  }

 private:
  using Reason = UnattributedReason;

  // The work of a thread that has no scopes.
  struct Helper {
    uint64_t operations = 0;
    uint64_t in_idle_ranges = 0;
    absl::flat_hash_map<uint32_t, model::GpuWork> by_range;
  };

  model::GpuWork& Unattributed(Reason reason) {
    return summary_.by_reason[static_cast<size_t>(reason)];
  }

  // Returns nothing if the operation has an owner, or may yet get one.
  std::optional<Reason> Account(size_t operation, const model::GpuWork& work) {
    const bool has_path = trace_.operation_path[operation] != 0;
    const uint32_t call = trace_.operation_call[operation];
    if (call == model::kNoRow) return has_path ? std::nullopt : std::optional(Reason::kNoLaunch);
    const model::Overlap overlap = trace_.OverlapOf(call);
    if (overlap == model::Overlap::kOutOfOrder) return Reason::kEndedOutOfOrder;
    if (overlap == model::Overlap::kMoved) return Reason::kEndedOnOtherThread;
    if (overlap == model::Overlap::kCrossed) summary_.crossed.Add(work);
    const uint32_t thread = trace_.CallerOf(call);
    // Without a caller, its path has at most the engine's own operators.
    if (trace_.IsAutogradThread(thread)) return Reason::kUnknownBackwardCaller;
    const std::optional<Reason> reason =
        has_path ? std::nullopt : WhyUnscoped(thread, model::MiddleNs(records_.calls[call]), work);
    if (!reason && thread != records_.calls[call].thread) summary_.for_backward.Add(work);
    return reason;
  }

  std::optional<Reason> WhyUnscoped(uint32_t thread, int64_t time_ns, const model::GpuWork& work) {
    if (records_.scopes.empty()) return Reason::kThreadWithoutScopes;
    if (!std::exchange(is_indexed_, true)) IndexScopes();
    if (own_ranges_.At(thread, time_ns).count > 0) return std::nullopt;
    if (arriving_.At(thread, time_ns).count > 0) return Reason::kEndedOnOtherThread;
    if (unclosed_.At(thread, time_ns).count > 0) return Reason::kNeverEnded;
    const OpenScopeCounter::Open ranges = all_ranges_.At(0, time_ns);
    if (threads_with_scopes_.contains(thread)) {
      return ranges.count > 0 ? Reason::kRangeOfOtherThread : Reason::kOutsideScopes;
    }
    Helper& helper = helpers_[thread];
    ++helper.operations;
    if (ranges.count == 0) return Reason::kThreadWithoutScopes;
    if (ranges.count > 1 || !IsIdleRange(ranges.only_row)) return Reason::kRangeOfOtherThread;
    ++helper.in_idle_ranges;
    helper.by_range[ranges.only_row].Add(work);
    return std::nullopt;
  }

  void IndexScopes() {
    for (uint32_t row = 0; row < records_.scopes.size(); ++row) {
      const format::Scope& scope = records_.scopes[row];
      if (scope.kind == pb::SCOPE_MARK) continue;
      threads_with_scopes_.insert(scope.thread);
      const int64_t until_ns = model::OpenUntilNs(scope);
      if (scope.kind == pb::SCOPE_RANGE) {
        all_ranges_.Add(0, scope.start_ns, until_ns, row);
        if (scope.end_thread == 0) own_ranges_.Add(scope.thread, scope.start_ns, until_ns, row);
      } else if (model::EndsOnAnotherThread(scope)) {
        arriving_.Add(scope.end_thread, scope.start_ns, until_ns, row);
      } else if (scope.state == pb::SCOPE_UNCLOSED && trace_.scope_around[row] == model::kNoRow) {
        unclosed_.Add(scope.thread, scope.start_ns, INT64_MAX, row);
      }
    }
    for (auto* counter : {&all_ranges_, &own_ranges_, &arriving_, &unclosed_}) counter->Finish();
  }

  // Whether one thread began and ended the range, and launched nothing in between.
  bool IsIdleRange(uint32_t row) const {
    const format::Scope& range = records_.scopes[row];
    return range.state == pb::SCOPE_CLOSED && range.end_thread == 0 &&
           work_.by_scope[row].operations == 0;
  }

  // A thread that launches almost only while such a range is open works for it. One that also
  // launches at other times has work of its own.
  void ChargeRangesOfOtherThreads() {
    constexpr uint64_t kMinPercentInRanges = 90;
    for (const auto& [thread, helper] : helpers_) {
      const bool serves = helper.in_idle_ranges * 100 >= helper.operations * kMinPercentInRanges;
      for (const auto& [range, work] : helper.by_range) {
        if (serves) work_.by_scope[range].Add(work);
        (serves ? summary_.for_range : Unattributed(Reason::kRangeOfOtherThread)).Add(work);
      }
    }
  }

  const model::Trace& trace_;
  const format::Records& records_;
  model::ScopeWork& work_;
  AttributionSummary& summary_;
  bool is_indexed_ = false;
  absl::flat_hash_set<uint32_t> threads_with_scopes_;
  OpenScopeCounter all_ranges_;  // under the key 0
  OpenScopeCounter own_ranges_;  // by the thread that both began and ended them
  OpenScopeCounter arriving_;    // scopes of other threads, by the thread that ended them
  OpenScopeCounter unclosed_;
  absl::flat_hash_map<uint32_t, Helper> helpers_;  // by thread
};

}  // namespace

model::GpuWork AttributionSummary::Unattributed() const {
  model::GpuWork total;
  for (const model::GpuWork& work : by_reason) total.Add(work);
  return total;
}

void AccountForWork(const model::Trace& trace, model::ScopeWork& work,
                    AttributionSummary& summary) {
  WorkAccountant(trace, work, summary).Run();
}

}  // namespace gpuscope::analysis
