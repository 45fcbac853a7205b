// Finds scopes that never ended, work unfinished at exit, and devices that were never used.
#pragma once

#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

std::vector<Finding> CheckHealth(const AnalysisContext& context);

}  // namespace gpuscope::analysis
