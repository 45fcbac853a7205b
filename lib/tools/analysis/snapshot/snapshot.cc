#include "tools/analysis/snapshot/snapshot.h"

#include <algorithm>
#include <functional>

#include "absl/algorithm/container.h"
#include "tools/analysis/snapshot/slow_step.h"

namespace gpuscope::analysis {

std::vector<Finding> ExplainSnapshot(const std::string& file, const Pricer& pricer,
                                     std::vector<SnapshotSummary>& snapshots) {
  const AnalysisContext& context = pricer.context;
  const pb::State& state = context.trace.state;
  if (!state.has_snapshot()) return {};
  const auto place = state.snapshot().trigger() == pb::Snapshot::CRASH
                         ? absl::c_find_if_not(snapshots, std::mem_fn(&SnapshotSummary::is_crash))
                         : snapshots.end();
  SnapshotSummary& summary = *snapshots.emplace(place);
  summary.process = context.process;
  summary.file = file;
  summary.trigger = state.snapshot();
  summary.reach_ns =
      std::max(std::min(summary.trigger.time_ns(), state.until_ns()), state.start_ns()) -
      state.start_ns();
  switch (summary.trigger.trigger()) {
    case pb::Snapshot::BUDGET:
    case pb::Snapshot::OUTLIER:
      summary.slow_run = ExplainTriggeringRun(context);
      if (summary.slow_run) return {SlowRunFinding(pricer, *summary.slow_run)};
      break;
    case pb::Snapshot::SLOW_STEP:
      if (auto explained = ExplainTriggeringStep(pricer)) {
        summary.slow_run = std::move(explained->first);
        summary.cause = std::get<evidence::SlowSteps>(explained->second.evidence).cause;
        return {std::move(explained->second)};
      }
      break;
    case pb::Snapshot::HANG:
      summary.hang = DescribeHang(context);
      if (summary.hang) return {HangFinding(summary.trigger, *summary.hang)};
      break;
    case pb::Snapshot::CRASH:  // the trace cannot tell what killed the process, so it is no finding
      summary.hang = DescribeHang(context);
      break;
    default:
      summary.slow_run = ExplainSlowestStep(context);
  }
  return {};
}

}  // namespace gpuscope::analysis
