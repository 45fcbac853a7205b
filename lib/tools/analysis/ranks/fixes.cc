#include "tools/analysis/ranks/fixes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/base/tally.h"
#include "tools/analysis/stalls/places.h"

namespace gpuscope::analysis {

replay::Edit RemoveCommunication(const replay::Graph& graph, double unkind_share) {
  replay::Edit edit;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Task& task = graph.tasks[index];
    if (task.engine == replay::Engine::kCommunication && task.steady)
      edit.Scale(index, {0, 1 - unkind_share, 0});
  }
  return edit;
}

void PriceCommunication(const Pricer& pricer, Finding& finding) {
  if (!pricer.Price(RemoveCommunication(pricer.graph, 1), finding)) return;
  replay::Edit overlap;
  PlaceTally places(pricer);
  for (const auto& [task, factor] : finding.edit->scalings) {
    overlap.moved.push_back(task);
    places.AddOperation(task);
  }
  finding.stack = places.Lines();
  replay::Plan plan(pricer.graph, overlap, replay::Outlook::kUnkind);
  const replay::Gain gain = pricer.GainOf(Run(plan, replay::Outlook::kUnkind));
  finding.gain->Include({std::max(gain.step_ns, 0.0), std::max(gain.run_ns, 0.0)});
}

double UnkindShare(const replay::Prediction& gain) {
  return std::clamp(static_cast<double>(gain.total.low_ns) /
                        static_cast<double>(std::max(gain.total.ns, int64_t{1})),
                    0.0, 1.0);
}

bool AddStragglerFix(const JobReplays& jobs, GpuId gpu, bool in_collectives,
                     JobReplays::Change& change) {
  const auto [process, device] = gpu;
  const replay::Graph* const graph = jobs.GraphOf(process);
  if (graph == nullptr || (in_collectives && jobs.JobOf(process).empty())) return false;
  if (in_collectives) {
    change.on_time = gpu;
    return true;
  }
  // The device computes for as long as the median other one.
  absl::btree_map<uint32_t, int64_t> busy_ns;
  std::vector<uint32_t> own;
  for (const replay::Stream& stream : graph->streams) {
    for (const uint32_t index : stream.tasks) {
      const replay::Task& task = graph->tasks[index];
      if (task.kind != replay::TaskKind::kOperation || task.engine != replay::Engine::kCompute ||
          !task.steady)
        continue;
      base::Accumulate(busy_ns[stream.device], task.duration_ns);
      if (stream.device == device) own.push_back(index);
    }
  }
  std::vector<int64_t> others_ns;
  for (const auto& [other, ns] : busy_ns) {
    if (other != device) others_ns.push_back(ns);
  }
  if (others_ns.empty() || busy_ns[device] == 0) return false;
  const double factor = static_cast<double>(base::Percentile(others_ns, 50).value_or(0)) /
                        static_cast<double>(busy_ns[device]);
  for (const uint32_t task : own)
    change.edits[process].Scale(task, replay::ByOutlook::Always(factor));
  return true;
}

std::optional<replay::Prediction> PriceStraggler(const JobReplays& jobs, GpuId gpu,
                                                 bool in_collectives) {
  JobReplays::Change change;
  if (!AddStragglerFix(jobs, gpu, in_collectives, change)) return std::nullopt;
  return jobs.Predict(gpu.first, change).prediction;
}

}  // namespace gpuscope::analysis
