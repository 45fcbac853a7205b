// Why did the flight recorder save this trace, and what was wrong at that moment?
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/snapshot/hang.h"
#include "tools/analysis/snapshot/slow_run.h"

namespace gpuscope::analysis {

struct SnapshotSummary {
  uint32_t process = 0;
  pb::Snapshot trigger;
  int64_t reach_ns = 0;  // from the start of the trace to the trigger
  // The run that fired it or, where the program or a signal did, a step that stands out.
  std::optional<SlowRun> slow_run;
  std::optional<Hang> hang;
};

// Adds to `snapshots` only if the trace is one.
std::vector<Finding> ExplainSnapshot(const AnalysisContext& context,
                                     std::vector<SnapshotSummary>& snapshots);

}  // namespace gpuscope::analysis
