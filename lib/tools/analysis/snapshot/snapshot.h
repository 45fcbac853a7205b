// Explains why the flight recorder saved a snapshot, and what was wrong at that moment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/snapshot/hang.h"
#include "tools/analysis/snapshot/slow_run.h"

namespace gpuscope::analysis {

struct SnapshotSummary {
  uint32_t process = 0;
  std::string file;
  pb::Snapshot trigger;
  int64_t reach_ns = 0;  // from the start of the trace to the trigger
  // The run that fired the trigger. If the program or a signal asked for the snapshot, a step that
  // stands out as slow.
  std::optional<SlowRun> slow_run;
  std::optional<SlowCause> cause;  // of a step that was slow for its load
  std::optional<Hang> hang;        // also for a crash

  bool is_crash() const { return trigger.trigger() == pb::Snapshot::CRASH; }
};

// Does nothing unless the trace is a snapshot. Crashes are kept ahead of the other snapshots.
std::vector<Finding> ExplainSnapshot(const std::string& file, const Pricer& pricer,
                                     std::vector<SnapshotSummary>& snapshots);

}  // namespace gpuscope::analysis
