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

absl::btree_map<uint32_t, GraphUse> UsesByPath(const AnalysisContext& context,
                                               const GraphBuilds& builds) {
  const model::Trace& trace = context.trace;
  absl::btree_map<uint32_t, GraphUse> uses;
  // A call does not say which executable it destroys, so it is taken to be the newest.
  std::vector<uint32_t> live_paths;
  for (const uint32_t row : builds.calls) {
    const uint32_t path = trace.PathOfScope(trace.call_scope[row]);
    GraphUse& use = uses[path];
    base::Accumulate(use.building_ns, builds.building_ns[row]);
    if (trace.records.calls[row].result != 0) continue;
    const CallRole role = context.call_role[row];
    if (role == CallRole::kBeginCapture) ++use.captures;
    if (role == CallRole::kUpdateGraph) ++use.updates;
    if (role == CallRole::kLaunchGraph) ++use.replays;
    if (role == CallRole::kDestroyExecutable) ++use.destructions;
    if (role == CallRole::kInstantiate) {
      ++use.instantiations;
      use.peak_executables = std::max(use.peak_executables, ++use.live_executables);
      live_paths.push_back(path);
    }
    if (role == CallRole::kDestroyExecutable && !live_paths.empty()) {
      --uses[live_paths.back()].live_executables;
      live_paths.pop_back();
    }
  }
  return uses;
}

}  // namespace

std::vector<Finding> MeasureGraphs(const AnalysisContext& context, GraphSummary& summary) {
  const GraphBuilds builds = FindGraphBuilds(context);
  std::vector<GraphUse> uses;
  for (auto& [path, use] : UsesByPath(context, builds)) {
    use.process = context.process;
    use.scope = model::PathName(context.trace.records, path);
    uses.push_back(std::move(use));
  }
  absl::c_stable_sort(uses, [](const GraphUse& a, const GraphUse& b) {
    return std::tie(a.building_ns, a.replays) > std::tie(b.building_ns, b.replays);
  });
  absl::c_move(uses, std::back_inserter(summary.uses));
  return FindGraphChurn(context, builds);
}

}  // namespace gpuscope::analysis
