#include "core/model/attribution.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/search.h"

namespace gpuscope::model {
namespace {

// The library's own limit. Scopes any deeper become siblings, which keeps paths short.
constexpr size_t kMaxDepth = 1024;

bool CanHaveChildren(const format::Scope& scope) {
  return scope.kind == pb::SCOPE_NESTED && scope.state != pb::SCOPE_UNCLOSED;
}

// `time_ns` must not be before the scope's start.
bool IsOpenAt(const format::Scope& scope, int64_t time_ns) {
  return scope.state == pb::SCOPE_OPEN || time_ns < scope.end_ns();
}

// A direct-mapped cache of the path that results from extending the path `from` by `step`, a site
// or a capture path. Interning it each time would cost as much as all the rest of joining a row.
class PathCache {
 public:
  template <class Find>
  uint32_t Get(uint32_t from, uint32_t step, Find find) {
    const uint64_t key = uint64_t{from} << 32 | step;
    Entry& entry = entries_[(key * 0x9E3779B97F4A7C15) >> (64 - kBits)];
    if (entry.from != from || entry.step != step) entry = {from, step, find()};
    return entry.path;
  }

 private:
  static constexpr int kBits = 11;
  struct Entry {
    uint32_t from = kNoRow, step = 0, path = 0;
  };

  std::vector<Entry> entries_ = std::vector<Entry>(size_t{1} << kBits);
};

// Walks one thread's scopes in step with time.
class ScopeWalker {
 public:
  explicit ScopeWalker(Trace& trace) : trace_(trace), scopes_(trace.records.scopes) {}

  // The innermost scope open on `thread` at `time_ns`. Ask in order of thread, then time.
  uint32_t InnermostAt(uint32_t thread, int64_t time_ns) {
    while (next_ < scopes_.size() && std::pair(scopes_[next_].thread, scopes_[next_].start_ns) <=
                                         std::pair(thread, time_ns)) {
      Enter(next_++);
    }
    return PopEnded(thread, time_ns);
  }

 private:
  uint32_t PopEnded(uint32_t thread, int64_t time_ns) {
    for (; !open_.empty(); open_.pop_back()) {
      const format::Scope& scope = scopes_[open_.back()];
      if (scope.thread == thread && IsOpenAt(scope, time_ns)) return open_.back();
    }
    return kNoRow;
  }

  void Enter(uint32_t row) {
    const format::Scope& scope = scopes_[row];
    const bool can_have_children = CanHaveChildren(scope);
    uint32_t parent = PopEnded(scope.thread, scope.start_ns);
    if (can_have_children && open_.size() == kMaxDepth) {
      open_.pop_back();
      parent = open_.back();
    }
    trace_.scope_around[row] = parent;
    if (scope.kind == pb::SCOPE_RANGE) parent = kNoRow;
    trace_.scope_parent[row] = parent;
    trace_.scope_path[row] = PathOf(trace_.PathOfScope(parent), scope.site);
    if (can_have_children) open_.push_back(row);
  }

  uint32_t PathOf(uint32_t parent, uint32_t site) {
    return path_cache_.Get(parent, site, [&] {
      uint32_t name = trace_.records.sites[site].name;
      if (name == 0) name = trace_.records.strings.Intern(format::kNamelessScope);
      return trace_.records.paths.Intern({parent, name});
    });
  }

  Trace& trace_;
  const std::vector<format::Scope>& scopes_;
  PathCache path_cache_;
  uint32_t next_ = 0;
  std::vector<uint32_t> open_;
};

// The replay's scopes, then those open at capture, less the leading ones that both share. A node
// captured in "serve/attention" and replayed in "serve/decode" gets "serve/decode/attention".
uint32_t ReplayPath(format::Records& records, uint32_t replay, uint32_t capture) {
  const std::vector<uint32_t> at_replay = PathChain(records, replay);
  std::vector<uint32_t> at_capture = PathChain(records, capture);
  if (at_capture.size() > kMaxDepth) at_capture.resize(kMaxDepth);
  for (auto step = absl::c_mismatch(at_capture, at_replay).first; step != at_capture.end();
       ++step) {
    replay = records.paths.Intern({replay, records.paths[*step].name});
  }
  return replay;
}

}  // namespace

std::vector<uint32_t> PathChain(const format::Records& records, uint32_t path) {
  std::vector<uint32_t> chain;
  for (; path != 0; path = records.paths[path].parent) chain.push_back(path);
  absl::c_reverse(chain);
  return chain;
}

uint32_t InnermostScope(const Trace& trace, uint32_t thread, int64_t time_ns) {
  size_t hint = trace.records.scopes.size();
  return InnermostScopeAndChange(trace, thread, time_ns, hint).first;
}

std::pair<uint32_t, int64_t> InnermostScopeAndChange(const Trace& trace, uint32_t thread,
                                                     int64_t time_ns, size_t& hint) {
  const std::vector<format::Scope>& scopes = trace.records.scopes;
  const size_t later = hint = PartitionPointFrom(scopes, hint, [&](const format::Scope& scope) {
    return std::pair(scope.thread, scope.start_ns) <= std::pair(thread, time_ns);
  });
  const int64_t change_ns =
      later < scopes.size() && scopes[later].thread == thread ? scopes[later].start_ns : INT64_MAX;
  uint32_t row = static_cast<uint32_t>(later) - 1;  // kNoRow before the first
  for (; row != kNoRow && scopes[row].thread == thread; row = trace.scope_around[row]) {
    const format::Scope& scope = scopes[row];
    if (!CanHaveChildren(scope) || !IsOpenAt(scope, time_ns)) continue;
    return {row, scope.end_ns() > time_ns ? std::min(change_ns, scope.end_ns()) : change_ns};
  }
  return {kNoRow, change_ns};
}

void AttributeToScopes(Trace& trace) {
  trace.scope_around.resize(trace.records.scopes.size());
  format::Records& records = trace.records;
  trace.scope_parent.resize(records.scopes.size());
  trace.scope_path.resize(records.scopes.size());
  trace.call_scope.reserve(records.calls.size());
  ScopeWalker walker(trace);
  for (const format::Call& call : records.calls) {
    trace.call_scope.push_back(
        walker.InnermostAt(call.thread, call.start_ns + call.duration_ns / 2));
  }
  walker.InnermostAt(UINT32_MAX, format::kMaxTimeNs);

  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> replay_paths;
  PathCache path_cache;
  trace.operation_path.reserve(records.operations.size());
  for (size_t row = 0; row < records.operations.size(); ++row) {
    uint32_t path = trace.PathOfScope(trace.ScopeOf(row));
    if (const uint32_t capture = trace.ShapeOf(records.operations[row]).capture_path;
        capture != 0) {
      path = path_cache.Get(path, capture, [&] {
        const auto [known, added] = replay_paths.try_emplace(std::pair(path, capture));
        if (added) known->second = ReplayPath(records, path, capture);
        return known->second;
      });
    }
    trace.operation_path.push_back(path);
  }
}

}  // namespace gpuscope::model
