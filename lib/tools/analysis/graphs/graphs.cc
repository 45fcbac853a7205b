#include "tools/analysis/graphs/graphs.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/graphs/builds.h"
#include "tools/analysis/graphs/churn.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;

absl::btree_map<uint32_t, GraphStats> StatsByPath(const AnalysisContext& context,
                                                  const GraphBuilds& builds) {
  const model::Trace& trace = context.trace;
  absl::btree_map<uint32_t, GraphStats> by_scope;
  // A call does not say which executable it destroys, so it is taken to be the newest.
  std::vector<uint32_t> live_paths;
  for (const uint32_t row : builds.calls) {
    const uint32_t path = trace.PathOfScope(trace.call_scope[row]);
    GraphStats& stats = by_scope[path];
    base::Accumulate(stats.building_ns, builds.building_ns[row]);
    if (trace.records.calls[row].result != 0) continue;
    const CallRole role = context.call_role[row];
    if (role == CallRole::kBeginCapture) ++stats.captures;
    if (role == CallRole::kUpdateGraph) ++stats.updates;
    if (role == CallRole::kLaunchGraph) ++stats.replays;
    if (role == CallRole::kDestroyExecutable) ++stats.destructions;
    if (role == CallRole::kInstantiate) {
      ++stats.instantiations;
      stats.peak_executables = std::max(stats.peak_executables, ++stats.live_executables);
      live_paths.push_back(path);
    }
    if (role == CallRole::kDestroyExecutable && !live_paths.empty()) {
      --by_scope[live_paths.back()].live_executables;
      live_paths.pop_back();
    }
  }
  return by_scope;
}

}  // namespace

std::vector<Finding> MeasureGraphs(const Pricer& pricer, GraphSummary& summary) {
  const AnalysisContext& context = pricer.context;
  const GraphBuilds builds = FindGraphBuilds(context);
  std::vector<GraphStats> by_scope;
  for (auto& [path, stats] : StatsByPath(context, builds)) {
    stats.process = context.process;
    stats.scope = model::PathName(context.trace.records, path);
    by_scope.push_back(std::move(stats));
  }
  absl::c_stable_sort(by_scope, [](const GraphStats& a, const GraphStats& b) {
    return std::tie(a.building_ns, a.replays) > std::tie(b.building_ns, b.replays);
  });
  absl::c_move(by_scope, std::back_inserter(summary.by_scope));
  return FindGraphChurn(pricer, builds);
}

}  // namespace gpuscope::analysis
