// Compares one slow run of a scope with the runs around it, part by part.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/prediction/pricer.h"
#include "tools/analysis/snapshot/part_change.h"

namespace gpuscope::analysis {

struct SlowRun {
  std::string scope;    // a path
  uint32_t thread = 0;  // the thread whose time is divided into `parts`
  int64_t ns = 0;       // only the part within the trace
  bool whole = true;
  size_t compared = 0;  // how many runs were averaged for `typical_ns`, which is 0 if none
  int64_t typical_ns = 0;
  std::vector<PartChange> parts;  // largest rise first; they add up to `ns` and `typical_ns`
  Occurrence occurrence;
};

// The run that fired the snapshot's trigger. Empty if the trace does not hold it.
std::optional<SlowRun> ExplainTriggeringRun(const AnalysisContext& context);
// The slowest whole steady step, if it took over three times as long as a typical run around it.
std::optional<SlowRun> ExplainSlowestStep(const AnalysisContext& context);

Finding SlowRunFinding(const Pricer& pricer, const SlowRun& run);

}  // namespace gpuscope::analysis
