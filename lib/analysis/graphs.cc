#include "analysis/graphs.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "analysis/graphs_builds.h"
#include "analysis/graphs_churn.h"
#include "analysis/tally.h"
#include "model/names.h"

namespace gpuscope::analysis {
namespace {

using base::CallRole;

absl::btree_map<uint32_t, GraphUse> UsesByPath(const Subject& subject, const GraphBuilds& builds) {
  const model::Trace& trace = subject.trace;
  absl::btree_map<uint32_t, GraphUse> uses;
  // A call does not say which executable it destroys, so it is taken to be the newest.
  std::vector<uint32_t> live_paths;
  for (const uint32_t row : builds.calls) {
    const uint32_t path = trace.PathOfScope(trace.call_scope[row]);
    GraphUse& use = uses[path];
    Accumulate(use.building_ns, builds.building_ns[row]);
    if (trace.records.calls[row].result != 0) continue;
    const CallRole role = subject.call_role[row];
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

std::vector<Finding> MeasureGraphs(const Subject& subject, GraphSummary& summary) {
  const GraphBuilds builds = FindGraphBuilds(subject);
  std::vector<GraphUse> uses;
  for (auto& [path, use] : UsesByPath(subject, builds)) {
    use.process = subject.process;
    use.scope = model::PathName(subject.trace.records, path);
    uses.push_back(std::move(use));
  }
  absl::c_stable_sort(uses, [](const GraphUse& a, const GraphUse& b) {
    return std::tie(a.building_ns, a.replays) > std::tie(b.building_ns, b.replays);
  });
  absl::c_move(uses, std::back_inserter(summary.uses));
  return FindGraphChurn(subject, builds);
}

}  // namespace gpuscope::analysis
