// The steps of one process in the JSON report.
#include "tools/report/json/sections.h"

namespace gpuscope::report {

Json StepsJson(const analysis::StepSummary& steps) {
  return {{"name", TextOrNull(steps.name)}, {"count", steps.count},
          {"warm_up", steps.warm_up},       {"warm_up_ns", steps.warm_up_ns},
          {"steady_ns", steps.steady_ns},   {"p50_ns", OrNull(steps.p50_ns)},
          {"p99_ns", OrNull(steps.p99_ns)}};
}

}  // namespace gpuscope::report
