// Groups a trace's slowest steps by cause, and makes findings of the stalls that are rare but long.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/analysis/breakdown/slow_cause.h"
#include "tools/analysis/prediction/pricer.h"
#include "tools/analysis/serving/step_explainer.h"

namespace gpuscope::analysis {

struct TailGroup {
  SlowCause cause;  // its part is that of the slowest step, with the mean time
  uint64_t count = 0;
  int64_t lost_ns = 0;  // that the cause added to these steps, in all
  int64_t mean_step_ns = 0, max_step_ns = 0;
  int64_t p99_without_ns = 0, max_without_ns = 0;  // of all steps, if the cause added nothing
  bool is_stall = false;                           // each step lost enough for a finding
};

struct Tail {
  uint64_t steps = 0;  // that are whole and steady; 0 if they are too few to have a tail
  int64_t p50_ns = 0, p99_ns = 0, max_ns = 0;
  int64_t slow_above_ns = 0;
  uint64_t slow_steps = 0;        // the groups hold all of them, or else the slowest
  std::vector<TailGroup> groups;  // the slowest step first
};

// Appends to `findings` the stalls and the cliff that those do not already cover.
Tail ExplainTail(const Pricer& pricer, StepExplainer& explainer, std::vector<Finding>& findings);

}  // namespace gpuscope::analysis
