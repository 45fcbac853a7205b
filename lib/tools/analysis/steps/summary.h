// What a report says about the steps of one trace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/model/trace.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

struct StepSummary {
  std::string name;  // of the step's scope; empty if there are no steps
  uint64_t count = 0;
  uint64_t warm_up = 0;    // how many of the steps are warm-up
  int64_t warm_up_ns = 0;  // from the first GPU operation
  int64_t steady_ns = 0;
  std::optional<int64_t> p50_ns, p99_ns;  // of the steps that are whole and steady
};

StepSummary SummarizeSteps(const model::Trace& trace, const Steps& steps);

}  // namespace gpuscope::analysis
