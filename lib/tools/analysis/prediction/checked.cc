#include "tools/analysis/prediction/checked.h"

#include <algorithm>
#include <vector>

#include "core/model/interval_set.h"
#include "tools/analysis/intervals.h"

namespace gpuscope::analysis {

Checked DescribeChecks(const Pricer& pricer) {
  const replay::Graph& graph = pricer.graph;
  if (graph.spans.empty()) return {};
  std::vector<format::Interval> operations;
  double no_work_ns = 0;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Task& task = graph.tasks[index];
    if (task.kind == replay::TaskKind::kOperation) operations.push_back(task);
    if (pricer.critical[index] && task.steady && pricer.HasNoWork(task))
      no_work_ns += task.weight * static_cast<double>(task.duration_ns);
  }
  const model::IntervalSet busy(std::move(operations));
  double busy_ns = 0;
  for (const replay::Span& span : graph.spans) {
    const format::Interval time =
        Between(graph.tasks[span.begin].end_ns(), graph.tasks[span.end].end_ns());
    busy_ns += span.weight * static_cast<double>(busy.Within(time));
  }
  return {true, graph.is_sample, !pricer.context.steps.lacks_launches,
          pricer.ShareOf(busy_ns * graph.wall_share), std::min(pricer.ShareOf(no_work_ns), 1.0)};
}

}  // namespace gpuscope::analysis
