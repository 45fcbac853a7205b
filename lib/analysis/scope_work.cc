#include "analysis/scope_work.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// `before_call` holds what all earlier rows of `calls` launched.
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

}  // namespace

ScopeWork MeasureScopeWork(const model::Trace& trace, absl::FunctionRef<bool(size_t)> counts) {
  const format::Records& records = trace.records;
  ScopeWork result{std::vector<GpuWork>(records.scopes.size()), {}};
  std::vector<GpuWork> before_call(records.calls.size() + 1);
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, size_t> replay_rows;  // by correlation, path
  for (size_t row = 0; row < records.operations.size(); ++row) {
    if (!counts(row)) continue;
    const format::Operation& operation = records.operations[row];
    const GpuWork work{1, trace.ShapeOf(operation).kind == pb::OPERATION_KERNEL ? 1U : 0U,
                       operation.duration_ns};
    const uint32_t call = trace.operation_call[row];
    const uint32_t scope = trace.ScopeOf(row);
    if (scope != kNoRow) result.by_scope[scope].Add(work);
    if (call != kNoRow) before_call[call + 1].Add(work);
    for (uint32_t path = trace.operation_path[row]; path != trace.PathOfScope(scope);
         path = records.paths[path].parent) {
      const auto [entry, added] =
          replay_rows.try_emplace(std::pair(operation.correlation, path), result.replays.size());
      if (added) result.replays.push_back({path, call, operation.start_ns, {}});
      result.replays[entry->second].work.Add(work);
    }
  }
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

}  // namespace gpuscope::analysis
