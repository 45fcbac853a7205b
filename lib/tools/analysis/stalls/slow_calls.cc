// Findings about calls that take long and are not meant to wait: slow_call, queue_full,
// blocking_launch and host_callback.
#include <utility>

#include "core/base/tally.h"
#include "tools/analysis/prediction/edits.h"
#include "tools/analysis/stalls/places.h"
#include "tools/analysis/stalls/search.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;
using replay::WaitKind;

struct SlowSite {
  void Add(const Pricer& pricer, uint32_t call, uint32_t task, int64_t ns) {
    parts.push_back({call, task, ns});
    if (pricer.critical[task])
      critical_ns += pricer.graph.tasks[task].weight * static_cast<double>(ns);
  }

  struct Part {
    uint32_t call;
    uint32_t task;
    int64_t ns;
  };
  std::vector<Part> parts;
  double critical_ns = 0;
};

void ProposeSite(StallSearch& search, FindingKind kind, const SlowSite& site, replay::Edit edit) {
  if (site.parts.empty()) return;
  Finding* const finding = search.Propose(kind, evidence::SlowCalls(), std::move(edit));
  if (finding == nullptr) return;
  WeightedTally times;
  PlaceTally places(search.pricer);
  absl::btree_map<uint32_t, double> by_name;
  for (const auto& [call, task, ns] : site.parts) {
    times.Add(search.graph.tasks[task], ns);
    places.AddCall(call, static_cast<double>(ns));
    by_name[search.graph.calls[call].name] += static_cast<double>(ns);
  }
  finding->evidence = evidence::SlowCalls{
      std::string(search.trace.records.strings[base::KeyOfLargest(by_name)]), times.mean_ns()};
  finding->count = times.count();
  places.Locate(*finding);
}

// The time by which a call is slow, or 0. Waits, copies and allocations have findings of their own.
// A graph's launch grows with the graph, and a profiler that traces its nodes makes it far slower.
int64_t SlowNs(const StallSearch& search, const replay::Call& call) {
  constexpr int64_t kMinSlowCallNs = 50'000, kMinSlowLaunchNs = 200'000;
  if (!search.IsOpen(call.task) || call.wait != replay::kNoTask) return 0;
  const int64_t ns = search.OwnNs(call.task);
  if (call.info.role == CallRole::kLaunch)
    return ns >= kMinSlowLaunchNs ? ns - search.graph.costs.launch_ns : 0;
  const bool is_plain = call.info.role == CallRole::kOther;
  return is_plain && ns >= kMinSlowCallNs && !call.info.Has(cuda_api::kPolls) ? ns : 0;
}

}  // namespace

void FindSlowCalls(StallSearch& search) {
  const replay::Graph& graph = search.graph;
  absl::btree_map<SiteKey, SlowSite> sites;
  for (uint32_t position = 0; position < graph.calls.size(); ++position) {
    const replay::Call& call = graph.calls[position];
    const int64_t ns = SlowNs(search, call);
    if (ns == 0) continue;
    sites[search.sites.Of(call, call.name)].Add(search.pricer, position, call.task, ns);
    search.explained[call.task] = true;
  }
  ForEachCostliest(search.pricer, sites, [&](SlowSite& site) {
    DropOneOffs(search, site.parts);
    replay::Edit edit;
    for (const SlowSite::Part& part : site.parts) edit.Shorten(graph, part.task, part.ns);
    ProposeSite(search, FindingKind::kSlowCall, site, std::move(edit));
  });
}

void FindBlockedLaunches(StallSearch& search) {
  const replay::Graph& graph = search.graph;
  for (const WaitKind kind : {WaitKind::kFullQueue, WaitKind::kBlockingLaunch}) {
    SlowSite site;
    for (uint32_t position = 0; position < graph.calls.size(); ++position) {
      const replay::Call& call = graph.calls[position];
      if (call.wait_kind != kind || !graph.tasks[call.task].steady) continue;
      site.Add(search.pricer, position, call.wait, call.duration_ns);
    }
    if (site.critical_ns == 0) continue;
    replay::Edit edit;
    for (const SlowSite::Part& part : site.parts) {
      edit.unblocked.push_back(part.task);
      edit.Scale(part.task, replay::ByOutlook::Always(0));
    }
    edit.endless_queues = kind == WaitKind::kFullQueue;
    ProposeSite(search,
                edit.endless_queues ? FindingKind::kQueueFull : FindingKind::kBlockingLaunch, site,
                edit);
  }
}

void FindHostCallbacks(StallSearch& search) {
  const replay::Graph& graph = search.graph;
  absl::btree_map<SiteKey, SlowSite> sites;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Task& task = graph.tasks[index];
    if (task.kind != replay::TaskKind::kHostFunction || !task.steady) continue;
    const replay::Call& call = graph.calls[task.call];
    sites[search.sites.Of(call, call.name)].Add(search.pricer, task.call, index, task.duration_ns);
  }
  ForEachCostliest(search.pricer, sites, [&](const SlowSite& site) {
    replay::Edit edit;
    for (const SlowSite::Part& part : site.parts)
      edit.Scale(part.task, replay::ByOutlook::Always(0));
    ProposeSite(search, FindingKind::kHostCallback, site, std::move(edit));
  });
}

}  // namespace gpuscope::analysis
