#include "tools/analysis/steps/summary.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/tally.h"

namespace gpuscope::analysis {
namespace {

std::vector<PhaseSummary> SummarizePhases(const Steps& steps) {
  std::vector<PhaseSummary> phases;
  if (steps.prologue.duration_ns > 0) {
    phases.emplace_back().name = steps.prologue_name;
    phases.back().total_ns = steps.prologue.duration_ns;
  }
  for (size_t index = 0; index < steps.phases.size(); ++index) {
    PhaseSummary phase;
    phase.name = steps.phases[index].name;
    std::vector<int64_t> times_ns;
    for (const Step& step : steps.all) {
      if (step.phase != index || step.warm_up) continue;
      ++phase.count;
      base::Accumulate(phase.total_ns, step.time.duration_ns);
      if (step.whole) times_ns.push_back(step.time.duration_ns);
    }
    phase.p50_ns = base::Percentile(times_ns, 50);
    phase.p99_ns = base::Percentile(times_ns, 99);
    if (phase.count > 0) phases.push_back(std::move(phase));
  }
  return phases;
}

}  // namespace

StepSummary SummarizeSteps(const model::Trace& trace, const Steps& steps) {
  StepSummary summary;
  summary.origin = steps.origin;
  summary.count = steps.all.size();
  summary.warm_up_evidence = steps.warm_up_evidence;
  summary.steady_ns = steps.steady_ns;
  summary.waiting_ns = steps.waiting.total_ns();
  summary.phases = SummarizePhases(steps);
  if (const auto& operations = trace.records.operations; !operations.empty()) {
    summary.warm_up_ns = std::max(steps.steady_from_ns - operations.front().start_ns, int64_t{0}) +
                         steps.late_warm_up.total_ns();
  }
  std::vector<int64_t> times_ns;
  for (const Step& step : steps.all) {
    summary.warm_up += step.warm_up ? 1 : 0;
    if (step.whole && !step.warm_up) times_ns.push_back(step.time.duration_ns);
  }
  summary.p50_ns = base::Percentile(times_ns, 50);
  summary.p99_ns = base::Percentile(times_ns, 99);
  return summary;
}

}  // namespace gpuscope::analysis
