// Detects graph churn: CUDA graphs that are built again and again, and hardly replayed.
#pragma once

#include <optional>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/graphs/builds.h"
#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

// At most one finding, at the scope that the wasted builds share.
std::vector<Finding> FindGraphChurn(const Pricer& pricer, const GraphBuilds& builds);

// The interval in which churn made executable graphs pile up, if it did.
std::optional<format::Interval> FindPileUp(const AnalysisContext& context,
                                           const GraphBuilds& builds);

}  // namespace gpuscope::analysis
