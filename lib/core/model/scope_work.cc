#include "core/model/scope_work.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "core/model/sorting.h"

namespace gpuscope::model {
namespace {

GpuWork WorkOf(const Trace& trace, const format::Operation& operation) {
  return {1, trace.ShapeOf(operation).kind == pb::OPERATION_KERNEL ? 1U : 0U,
          operation.duration_ns};
}

// `before_call[i]` is the work that all the calls before row i launched.
GpuWork LaunchedDuring(const format::Scope& range, const std::vector<format::Call>& calls,
                       const std::vector<GpuWork>& before_call) {
  if (range.end_thread != 0) return {};
  const auto before = [&](int64_t time_ns) {
    const auto call = absl::c_partition_point(calls, [&](const format::Call& c) {
      return std::pair(c.thread, c.start_ns + c.duration_ns / 2) < std::pair(range.thread, time_ns);
    });
    return before_call[call - calls.begin()];
  };
  const GpuWork from = before(range.start_ns);
  const GpuWork to = before(range.end_ns());
  return {to.operations - from.operations, to.kernels - from.kernels, to.ns - from.ns};
}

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
  std::vector<GpuWork> before_call(has_ranges ? records.calls.size() + 1 : 0);
  std::vector<uint32_t> nodes;
  for (uint32_t row = 0; row < records.operations.size(); ++row) {
    if (!counts(row)) continue;
    const GpuWork work = WorkOf(trace, records.operations[row]);
    const uint32_t call = trace.operation_call[row];
    const uint32_t scope = trace.ScopeOf(row);
    if (scope != kNoRow) result.by_scope[scope].Add(work);
    if (call != kNoRow && has_ranges) before_call[call + 1].Add(work);
    if (trace.operation_path[row] != trace.PathOfScope(scope)) nodes.push_back(row);
  }
  result.replays = SumReplays(trace, std::move(nodes));
  for (size_t call = 1; call < before_call.size(); ++call) {
    before_call[call].Add(before_call[call - 1]);
  }
  // Children come after their parents.
  for (size_t row = records.scopes.size(); row-- > 0;) {
    if (records.scopes[row].kind == pb::SCOPE_RANGE) {
      result.by_scope[row] = LaunchedDuring(records.scopes[row], records.calls, before_call);
    } else if (const uint32_t parent = trace.scope_parent[row]; parent != kNoRow) {
      result.by_scope[parent].Add(result.by_scope[row]);
    }
  }
  return result;
}

}  // namespace gpuscope::model
