// What a report says about the steps of one trace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

struct PhaseSummary {
  std::string name;
  uint64_t count = 0;  // of its steps after warm-up; 0 for work that comes before the first step
  int64_t total_ns = 0;
  std::optional<int64_t> p50_ns, p99_ns;
};

struct StepSummary {
  StepOrigin origin;
  uint64_t count = 0;
  uint64_t warm_up = 0;    // how many of the steps are warm-up
  int64_t warm_up_ns = 0;  // from the first GPU operation
  std::optional<WarmUpEvidence> warm_up_evidence;
  int64_t steady_ns = 0;
  int64_t waiting_ns = 0;                 // in which a server had no work
  std::optional<int64_t> p50_ns, p99_ns;  // of the steps that are whole and steady
  std::vector<PhaseSummary> phases;       // after warm-up, in the order in which they began
};

StepSummary SummarizeSteps(const model::Trace& trace, const Steps& steps);

}  // namespace gpuscope::analysis
