#include "tools/analysis/snapshot/snapshot.h"

#include <algorithm>

namespace gpuscope::analysis {

std::vector<Finding> ExplainSnapshot(const AnalysisContext& context,
                                     std::vector<SnapshotSummary>& snapshots) {
  const pb::State& state = context.trace.state;
  if (!state.has_snapshot()) return {};
  SnapshotSummary& summary = snapshots.emplace_back();
  summary.process = context.process;
  summary.trigger = state.snapshot();
  summary.reach_ns =
      std::max(std::min(summary.trigger.time_ns(), state.until_ns()), state.start_ns()) -
      state.start_ns();
  switch (summary.trigger.trigger()) {
    case pb::Snapshot::BUDGET:
    case pb::Snapshot::OUTLIER:
      summary.slow_run = ExplainTriggeringRun(context);
      if (summary.slow_run) return {SlowRunFinding(*summary.slow_run)};
      break;
    case pb::Snapshot::HANG:
      summary.hang = DescribeHang(context);
      if (summary.hang) return {HangFinding(summary.trigger, *summary.hang)};
      break;
    default:
      summary.slow_run = ExplainSlowestStep(context);
  }
  return {};
}

}  // namespace gpuscope::analysis
