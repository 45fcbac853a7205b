// The steps of one process in the JSON report.
#include "tools/report/json/sections.h"

#include "tools/report/step_wording.h"

namespace gpuscope::report {

Json StepsJson(const analysis::StepSummary& steps) {
  const auto describe = [](const analysis::PhaseSummary& phase) {
    return Json{{"name", Text(phase.name)},
                {"count", phase.count},
                {"total_ns", phase.total_ns},
                {"p50_ns", OrNull(phase.p50_ns)},
                {"p99_ns", OrNull(phase.p99_ns)}};
  };
  const bool has_warm_up = steps.warm_up > 0 || steps.warm_up_ns > 0;
  return {{"name", TextOrNull(steps.origin.name)},
          {"source", TextOrNull(std::string(StepSourceName(steps.origin.source)))},
          {"mark", steps.count > 0 ? Text(StepMark(steps.origin)) : Json()},
          {"reason", Text(StepReason(steps.origin, steps.count))},
          {"count", steps.count},
          {"warm_up", steps.warm_up},
          {"warm_up_ns", steps.warm_up_ns},
          {"warm_up_evidence", has_warm_up && steps.warm_up_evidence
                                   ? Text(WarmUpEvidenceName(*steps.warm_up_evidence))
                                   : Json()},
          {"steady_ns", steps.steady_ns},
          {"waiting_ns", steps.waiting_ns},
          {"p50_ns", OrNull(steps.p50_ns)},
          {"p99_ns", OrNull(steps.p99_ns)},
          {"phases", List(steps.phases, describe)}};
}

}  // namespace gpuscope::report
