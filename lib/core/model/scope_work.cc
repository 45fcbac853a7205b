#include "core/model/scope_work.h"

#include <iterator>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/model/attribution.h"
#include "core/model/sorting.h"

namespace gpuscope::model {
namespace {

// Gives the work that a thread launched, or had PyTorch's autograd threads launch, in any span.
class LaunchTotals {
 public:
  explicit LaunchTotals(const Trace& trace)
      : trace_(trace), calls_(trace.records.calls), before_call_(calls_.size() + 1) {}

  void Add(uint32_t call, const GpuWork& work) { before_call_[call + 1].Add(work); }

  void Finish() {
    for (size_t call = 0; call < calls_.size(); ++call) {
      if (trace_.CallerOf(call) != calls_[call].thread && before_call_[call + 1].operations > 0) {
        delegated_.push_back(
            {{trace_.CallerOf(call), MiddleNs(calls_[call])}, before_call_[call + 1]});
      }
      before_call_[call + 1].Add(before_call_[call]);
    }
    SortRows(delegated_, [](const Delegated& a, const Delegated& b) { return a.place < b.place; });
    for (size_t i = 1; i < delegated_.size(); ++i) delegated_[i].sum.Add(delegated_[i - 1].sum);
  }

  GpuWork During(const format::Scope& scope) const {
    const GpuWork from = Before({scope.thread, scope.start_ns});
    const GpuWork to = Before({scope.thread, scope.end_ns()});
    return {to.operations - from.operations, to.kernels - from.kernels, to.ns - from.ns};
  }

 private:
  using Place = std::pair<uint32_t, int64_t>;  // a thread and a time
  struct Delegated {
    Place place;
    GpuWork sum;  // up to and including this one
  };

  GpuWork Before(Place place) const {
    const auto own = absl::c_partition_point(calls_, [&](const format::Call& call) {
      return Place(call.thread, MiddleNs(call)) < place;
    });
    GpuWork work = before_call_[own - calls_.begin()];
    const auto later = absl::c_partition_point(
        delegated_, [&](const Delegated& row) { return row.place < place; });
    if (later != delegated_.begin()) work.Add(std::prev(later)->sum);
    return work;
  }

  const Trace& trace_;
  const std::vector<format::Call>& calls_;
  std::vector<GpuWork> before_call_;  // by call: the work that all earlier rows launched
  std::vector<Delegated> delegated_;
};

// `nodes` are the rows of the operations whose paths go on beyond the scope that launched them,
// such as graph nodes that were captured under a scope.
std::vector<Replay> SumReplays(const Trace& trace, std::vector<uint32_t> nodes) {
  const format::Records& records = trace.records;
  SortRows(nodes, [&](uint32_t a, uint32_t b) {
    return records.operations[a].correlation < records.operations[b].correlation;
  });
  std::vector<Replay> replays;
  replays.reserve(nodes.size());  // usually too many, but unused pages are never touched
  std::vector<size_t> ends(records.paths.size());  // by path: 1 + its latest index in `replays`
  size_t earlier = 0;                              // replays of earlier graph launches
  uint64_t correlation = 0;
  for (const uint32_t row : nodes) {
    const format::Operation& operation = records.operations[row];
    if (std::exchange(correlation, operation.correlation) != operation.correlation) {
      earlier = replays.size();
    }
    const uint32_t outside = trace.PathOfScope(trace.ScopeOf(row));
    for (uint32_t path = trace.operation_path[row]; path != outside;
         path = records.paths[path].parent) {
      if (ends[path] <= earlier) {
        replays.push_back({path, trace.operation_call[row], operation.start_ns, {}});
        ends[path] = replays.size();
      }
      replays[ends[path] - 1].work.Add(WorkOf(trace, operation));
    }
  }
  return replays;
}

}  // namespace

ScopeWork MeasureScopeWork(const Trace& trace, absl::FunctionRef<bool(size_t)> counts) {
  const format::Records& records = trace.records;
  ScopeWork result{std::vector<GpuWork>(records.scopes.size()), {}};
  const bool has_ranges = absl::c_any_of(
      records.scopes, [](const format::Scope& scope) { return scope.kind == pb::SCOPE_RANGE; });
  std::optional<LaunchTotals> totals;
  if (has_ranges || !trace.crossed_scopes.empty()) totals.emplace(trace);
  std::vector<uint32_t> nodes;
  for (uint32_t row = 0; row < records.operations.size(); ++row) {
    if (!counts(row)) continue;
    const GpuWork work = WorkOf(trace, records.operations[row]);
    const uint32_t call = trace.operation_call[row];
    const uint32_t scope = trace.ScopeOf(row);
    if (scope != kNoRow) result.by_scope[scope].Add(work);
    if (call != kNoRow && totals) totals->Add(call, work);
    if (trace.operation_path[row] != trace.PathOfScope(scope)) nodes.push_back(row);
  }
  result.replays = SumReplays(trace, std::move(nodes));
  ForEachScopeChildrenFirst(trace, [&](uint32_t row) {
    const uint32_t parent = trace.scope_parent[row];
    if (parent != kNoRow) result.by_scope[parent].Add(result.by_scope[row]);
  });
  if (!totals) return result;
  totals->Finish();
  for (size_t row = 0; row < records.scopes.size(); ++row) {
    const format::Scope& scope = records.scopes[row];
    if (scope.kind == pb::SCOPE_RANGE && scope.end_thread == 0) {
      result.by_scope[row] = totals->During(scope);
    }
  }
  // Some of their work is under the siblings that they cross.
  for (const uint32_t row : trace.crossed_scopes) {
    result.by_scope[row] = totals->During(records.scopes[row]);
  }
  return result;
}

}  // namespace gpuscope::model
