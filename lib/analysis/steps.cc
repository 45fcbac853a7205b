#include "analysis/steps.h"

namespace gpuscope::analysis {

Steps FindSteps(const model::Trace& trace, absl::string_view /*name*/) {
  Steps steps;
  steps.call_step.assign(trace.records.calls.size(), model::kNoRow);
  return steps;
}

}  // namespace gpuscope::analysis
