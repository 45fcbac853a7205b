#include "core/model/attribution.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/autograd.h"
#include "core/model/scope_walker.h"
#include "core/model/search.h"

namespace gpuscope::model {
namespace {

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

void JoinCallsToScopes(Trace& trace) {
  const std::vector<format::Call>& calls = trace.records.calls;
  trace.call_scope.reserve(calls.size());
  ScopeWalker walker(trace);
  for (size_t row = 0; row < calls.size(); ++row) {
    const ScopeWalker::Owner owner = walker.OwnerAt(calls[row].thread, MiddleNs(calls[row]));
    trace.call_scope.push_back(owner.scope);
    if (owner.overlap == Overlap::kNone) continue;
    trace.call_overlap.resize(calls.size());
    trace.call_overlap[row] = owner.overlap;
  }
  walker.Finish();
}

void NameScopePaths(Trace& trace) {
  format::Records& records = trace.records;
  trace.scope_path.resize(records.scopes.size());
  PathCache path_cache;
  ForEachScopeParentsFirst(trace, [&](uint32_t row) {
    const uint32_t parent = trace.PathOfScope(trace.scope_parent[row]);
    const uint32_t site = records.scopes[row].site;
    trace.scope_path[row] = path_cache.Get(parent, site, [&] {
      uint32_t name = records.sites[site].name;
      if (name == 0) name = records.strings.Intern(format::kNamelessScope);
      return records.paths.Intern({parent, name});
    });
  });
}

// The replay's scopes, then those open at capture, less the leading ones that both share. A node
// captured in "serve/attention" and replayed in "serve/decode" gets "serve/decode/attention".
uint32_t ReplayPath(format::Records& records, uint32_t replay, uint32_t capture) {
  const std::vector<uint32_t> at_replay = PathChain(records, replay);
  std::vector<uint32_t> at_capture = PathChain(records, capture);
  if (at_capture.size() > kMaxScopeDepth) at_capture.resize(kMaxScopeDepth);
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
    if (!CanHaveChildren(scope) || OpenUntilNs(scope) <= time_ns) continue;
    return {row, scope.end_ns() > time_ns ? std::min(change_ns, scope.end_ns()) : change_ns};
  }
  return {kNoRow, change_ns};
}

void AttributeToScopes(Trace& trace) {
  JoinCallsToScopes(trace);
  LinkAutogradThreads(trace);
  NameScopePaths(trace);

  format::Records& records = trace.records;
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
