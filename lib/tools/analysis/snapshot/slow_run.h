// Compares one slow run of a scope with the runs around it, part by part.
#pragma once

#include <optional>

#include "tools/analysis/breakdown/compare_parts.h"
#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

// The run that fired the snapshot's trigger. Empty if the trace does not hold it.
std::optional<SlowRun> ExplainTriggeringRun(const AnalysisContext& context);
// The slowest whole steady step, if it took over three times as long as a typical run around it.
std::optional<SlowRun> ExplainSlowestStep(const AnalysisContext& context);

Finding SlowRunFinding(const Pricer& pricer, const SlowRun& run);

}  // namespace gpuscope::analysis
