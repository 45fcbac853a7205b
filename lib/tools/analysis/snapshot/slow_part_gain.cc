#include "tools/analysis/snapshot/slow_part_gain.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/model/names.h"
#include "tools/analysis/intervals.h"

namespace gpuscope::analysis {
namespace {

bool IsOfPart(const Pricer& pricer, const SlowRun& run, const replay::Task& task) {
  const PartChange& part = run.parts.front();
  const format::Records& records = pricer.trace.records;
  if (part.kind == PartKind::kOperation) {
    return task.kind == replay::TaskKind::kOperation &&
           model::OperationName(
               records, pricer.trace.ShapeOf(records.operations[task.operation])) == part.name;
  }
  if (!task.IsOnHost() || task.thread != run.thread) return false;
  if (part.kind == PartKind::kCall)
    return task.call != model::kNoRow &&
           records.strings[pricer.graph.calls[task.call].name] == part.name;
  return task.kind == replay::TaskKind::kHostCode &&
         model::PathName(records, pricer.trace.PathOfScope(task.scope)) == part.scope;
}

}  // namespace

replay::Prediction PriceSlowPart(const Pricer& pricer, const SlowRun& run) {
  const replay::Graph& graph = pricer.graph;
  const int64_t excess_ns = std::max(run.parts.front().delta_ns(), int64_t{0});
  double measured_ns = 0, part_ns = 0;
  for (const replay::Span& span : graph.spans) {
    const int64_t start_ns = graph.tasks[span.begin].start_ns;
    measured_ns += static_cast<double>(
        OverlapNs({start_ns, graph.tasks[span.end].start_ns - start_ns}, run.occurrence));
  }
  std::vector<uint32_t> tasks;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Task& task = graph.tasks[index];
    if (OverlapNs(task, run.occurrence) == 0 || !IsOfPart(pricer, run, task)) continue;
    tasks.push_back(index);
    part_ns += static_cast<double>(task.duration_ns);
  }
  const auto lost_ns = static_cast<double>(excess_ns);
  if (graph.is_sample || measured_ns < lost_ns || part_ns < lost_ns * 0.9 || excess_ns == 0) {
    return replay::AtMost(excess_ns, pricer.context.steps.steady_ns, replay::RoundNs(graph.step_ns),
                          graph.has_steps);
  }
  replay::Edit edit;
  for (const uint32_t task : tasks)
    edit.Scale(task, replay::ByOutlook::Always(std::max(1 - lost_ns / part_ns, 0.0)));
  return pricer.Predict(edit);
}

}  // namespace gpuscope::analysis
