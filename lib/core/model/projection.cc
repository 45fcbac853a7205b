#include "core/model/projection.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace gpuscope::model {
namespace {

// One instance of a scope: a row of the trace, or a captured scope within one replay.
struct Level {
  uint32_t path;
  uint32_t scope;
  uint32_t replay_call;

  bool operator==(const Level& other) const {
    return path == other.path && scope == other.scope && replay_call == other.replay_call;
  }
};

void ReadLevels(const Trace& trace, uint32_t operation, std::vector<Level>& levels) {
  levels.clear();
  const uint32_t innermost = trace.ScopeOf(operation);
  for (uint32_t path = trace.operation_path[operation]; path != trace.PathOfScope(innermost);
       path = trace.records.paths[path].parent) {
    levels.push_back({path, kNoRow, trace.operation_call[operation]});
  }
  for (uint32_t scope = innermost; scope != kNoRow; scope = trace.scope_parent[scope]) {
    levels.push_back({trace.scope_path[scope], scope, kNoRow});
  }
  absl::c_reverse(levels);
}

}  // namespace

std::vector<ProjectedScope> ProjectScopes(const Trace& trace,
                                          absl::Span<const uint32_t> operations) {
  std::vector<ProjectedScope> projected;
  std::vector<Level> previous;
  std::vector<Level> levels;
  std::vector<size_t> open;  // in `projected`, one for each of `previous`
  for (const uint32_t row : operations) {
    const format::Operation& operation = trace.records.operations[row];
    ReadLevels(trace, row, levels);
    const auto shared =
        static_cast<size_t>(absl::c_mismatch(levels, previous).first - levels.begin());
    // Operations on one stream can overlap, but viewers need scopes that do not. So a scope ends,
    // at the latest, where the next scope's first operation starts.
    for (; open.size() > shared; open.pop_back()) {
      ProjectedScope& ended = projected[open.back()];
      ended.duration_ns = std::min(ended.duration_ns, operation.start_ns - ended.start_ns);
    }
    for (size_t depth = shared; depth < levels.size(); ++depth) {
      open.push_back(projected.size());
      projected.push_back({{operation.start_ns, 0}, levels[depth].path, levels[depth].scope});
    }
    for (const size_t index : open) {
      ProjectedScope& scope = projected[index];
      scope.duration_ns = std::max(scope.duration_ns, operation.end_ns() - scope.start_ns);
    }
    previous.swap(levels);
  }
  return projected;
}

}  // namespace gpuscope::model
