// Why did the flight recorder save this trace, and what was wrong at that moment?
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/findings.h"
#include "analysis/snapshot_hang.h"
#include "analysis/snapshot_slow_run.h"
#include "analysis/subject.h"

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
std::vector<Finding> ExplainSnapshot(const Subject& subject,
                                     std::vector<SnapshotSummary>& snapshots);

}  // namespace gpuscope::analysis
