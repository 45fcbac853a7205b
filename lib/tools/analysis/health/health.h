// Did the program leave scopes open, work unfinished or devices unused?
#pragma once

#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

std::vector<Finding> CheckHealth(const AnalysisContext& context);

}  // namespace gpuscope::analysis
