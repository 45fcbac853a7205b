#include "tools/analysis/steps/summary.h"

#include <algorithm>
#include <vector>

#include "core/base/tally.h"

namespace gpuscope::analysis {

StepSummary SummarizeSteps(const model::Trace& trace, const Steps& steps) {
  StepSummary summary;
  summary.name = steps.name;
  summary.count = steps.all.size();
  summary.steady_ns = steps.steady_ns;
  if (const auto& operations = trace.records.operations; !operations.empty()) {
    summary.warm_up_ns = std::max(steps.steady_from_ns - operations.front().start_ns, int64_t{0});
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
