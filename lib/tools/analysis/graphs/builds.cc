#include "tools/analysis/graphs/builds.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;
using model::kNoRow;

// Takes one thread's calls in order, and maps each call that is part of a build to the
// instantiation or update that ends the build.
class BuildGrouper {
 public:
  BuildGrouper(const AnalysisContext& context, GraphBuilds& builds,
               std::vector<uint32_t>& build_end)
      : calls_(context.trace.records.calls),
        roles_(context.call_role),
        builds_(builds),
        build_end_(build_end) {}

  void AddCall(uint32_t row) {
    const CallRole role = roles_[row];
    if (open_captures_ == 0 && !cuda_api::BuildsGraph(role)) return;
    if (open_captures_ == 0) builds_.building_ns[row] = calls_[row].duration_ns;
    // An update with no new capture only sets the parameters of nodes, which is reuse and not a
    // build.
    if (role == CallRole::kUpdateGraph && !captured_) return;
    // An edit directly after a build, usually destroying the source graph, belongs to that build.
    // Any other call, such as destroying an old executable, belongs to the next build.
    if (role == CallRole::kEditGraph && pending_.empty() && last_end_ == row - 1) {
      build_end_[row] = last_end_;
      return;
    }
    pending_.push_back(row);
    if (role == CallRole::kEndCapture) EndCapture(row);
    if (calls_[row].result != 0) return;
    if (role == CallRole::kBeginCapture && open_captures_++ == 0) capture_begin_ = row;
    if (role == CallRole::kInstantiate || role == CallRole::kUpdateGraph) EndBuild(row);
  }

  // Calls after the last build, such as destroying its executable, belong to that build.
  void Finish() {
    if (open_captures_ == 0) EndBuild(last_end_);
  }

 private:
  void EndCapture(uint32_t row) {
    captured_ = true;
    if (open_captures_ == 0 || --open_captures_ > 0) return;
    builds_.building_ns[capture_begin_] = calls_[row].end_ns() - calls_[capture_begin_].start_ns;
  }

  void EndBuild(uint32_t end) {
    for (const uint32_t row : pending_) build_end_[row] = end;
    pending_.clear();
    captured_ = false;
    last_end_ = end;
  }

  const std::vector<format::Call>& calls_;
  const std::vector<CallRole>& roles_;
  GraphBuilds& builds_;
  std::vector<uint32_t>& build_end_;
  std::vector<uint32_t> pending_;
  uint32_t open_captures_ = 0;
  uint32_t capture_begin_ = 0;
  uint32_t last_end_ = kNoRow;
  bool captured_ = false;
};

// Matches replays with builds. A call's record does not name its executable graph, but the
// operations of a replay carry a graph id. The first replay after an update goes to that update.
// Otherwise a new id is taken to be the latest instantiation that has not been replayed yet.
class ReplayMatcher {
 public:
  void Instantiated(uint32_t build) { never_replayed_.push_back(latest_ = build); }
  void Updated(uint32_t build) { updated_ = latest_ = build; }

  // Returns the replay's build, or kNoRow for a graph built before the trace. `graph` is 0 if the
  // trace has no id, and the latest build is then assumed.
  uint32_t Replayed(uint32_t graph) {
    if (graph == 0) return latest_;
    const auto [known, is_new] = build_of_graph_.try_emplace(graph, kNoRow);
    if (updated_ != kNoRow) {
      known->second = std::exchange(updated_, kNoRow);
    } else if (is_new && !never_replayed_.empty()) {
      known->second = never_replayed_.back();
      never_replayed_.pop_back();
    }
    return known->second;
  }

 private:
  absl::flat_hash_map<uint32_t, uint32_t> build_of_graph_;
  std::vector<uint32_t> never_replayed_;
  uint32_t latest_ = kNoRow;
  uint32_t updated_ = kNoRow;
};

std::vector<uint32_t> GraphCallsInTimeOrder(const AnalysisContext& context) {
  const std::vector<format::Call>& calls = context.trace.records.calls;
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < calls.size(); ++row) {
    const CallRole role = context.call_role[row];
    if (cuda_api::BuildsGraph(role) || role == CallRole::kLaunchGraph) rows.push_back(row);
  }
  absl::c_stable_sort(
      rows, [&](uint32_t a, uint32_t b) { return calls[a].start_ns < calls[b].start_ns; });
  return rows;
}

// By call: the call that ends its build, or kNoRow. Also fills in the building times.
std::vector<uint32_t> FindBuildEnds(const AnalysisContext& context, GraphBuilds& builds) {
  const std::vector<format::Call>& calls = context.trace.records.calls;
  std::vector<uint32_t> build_end(calls.size(), kNoRow);
  builds.building_ns.resize(calls.size());
  for (uint32_t row = 0; row < calls.size();) {
    BuildGrouper grouper(context, builds, build_end);
    const uint32_t thread = calls[row].thread;
    while (row < calls.size() && calls[row].thread == thread) grouper.AddCall(row++);
    grouper.Finish();
  }
  return build_end;
}

std::vector<uint32_t> GraphsOfCalls(const model::Trace& trace) {
  std::vector<uint32_t> call_graph(trace.records.calls.size());
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const uint32_t call = trace.operation_call[row];
    if (call == kNoRow) continue;
    call_graph[call] = std::max(call_graph[call], trace.records.operations[row].graph);
  }
  return call_graph;
}

}  // namespace

GraphBuilds FindGraphBuilds(const AnalysisContext& context) {
  GraphBuilds builds;
  builds.calls = GraphCallsInTimeOrder(context);
  if (builds.calls.empty()) return builds;
  const std::vector<uint32_t> build_end = FindBuildEnds(context, builds);
  const std::vector<uint32_t> call_graph = GraphsOfCalls(context.trace);
  builds.call_build.assign(build_end.size(), kNoRow);
  ReplayMatcher matcher;
  int64_t live_executables = 0;
  for (const uint32_t row : builds.calls) {
    if (context.trace.records.calls[row].result != 0) continue;
    const CallRole role = context.call_role[row];
    if (role == CallRole::kDestroyExecutable) --live_executables;
    if (role == CallRole::kLaunchGraph) {
      ++builds.replays;
      const uint32_t build = matcher.Replayed(call_graph[row]);
      if (build != kNoRow) ++builds.all[build].replays;
    }
    if (build_end[row] != row) continue;
    const auto build = builds.call_build[row] = static_cast<uint32_t>(builds.all.size());
    if (role == CallRole::kInstantiate) {
      ++live_executables;
      matcher.Instantiated(build);
    } else {
      matcher.Updated(build);
    }
    builds.all.push_back({row, 0, builds.replays, live_executables});
  }
  for (size_t row = 0; row < build_end.size(); ++row) {
    if (build_end[row] != kNoRow) builds.call_build[row] = builds.call_build[build_end[row]];
  }
  return builds;
}

}  // namespace gpuscope::analysis
