#include "analysis/snapshot.h"

#include <algorithm>

namespace gpuscope::analysis {

std::vector<Finding> ExplainSnapshot(const Subject& subject,
                                     std::vector<SnapshotSummary>& snapshots) {
  const pb::State& state = subject.trace.state;
  if (!state.has_snapshot()) return {};
  SnapshotSummary& summary = snapshots.emplace_back();
  summary.process = subject.process;
  summary.trigger = state.snapshot();
  summary.reach_ns =
      std::max(std::min(summary.trigger.time_ns(), state.until_ns()), state.start_ns()) -
      state.start_ns();
  switch (summary.trigger.trigger()) {
    case pb::Snapshot::BUDGET:
    case pb::Snapshot::OUTLIER:
      summary.slow_run = ExplainFiringRun(subject);
      if (summary.slow_run) return {BlameSlowRun(*summary.slow_run)};
      break;
    case pb::Snapshot::HANG:
      summary.hang = DescribeHang(subject);
      if (summary.hang) return {BlameHang(summary.trigger, *summary.hang)};
      break;
    default:
      summary.slow_run = ExplainOutstandingStep(subject);
  }
  return {};
}

}  // namespace gpuscope::analysis
