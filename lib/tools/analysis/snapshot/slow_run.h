// How does one slow run of a scope differ from the runs around it?
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/snapshot/thread_time.h"

namespace gpuscope::analysis {

struct SlowRun {
  std::string scope;    // a path
  uint32_t thread = 0;  // whose time the parts are
  int64_t ns = 0;       // less than the run took, if it began before the trace
  bool whole = true;
  size_t compared = 0;  // runs around it that make up the typical one, which is 0 if there are none
  int64_t typical_ns = 0;
  std::vector<PartChange> parts;  // largest rise first; they add up to both times
  Occurrence instance;
};

// Empty if the trace holds no such run.
std::optional<SlowRun> ExplainFiringRun(const AnalysisContext& context);
// The slowest steady step, if it took several times as long as those around it.
std::optional<SlowRun> ExplainOutstandingStep(const AnalysisContext& context);

Finding BlameSlowRun(const SlowRun& run);

}  // namespace gpuscope::analysis
