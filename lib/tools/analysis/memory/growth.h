// Does memory grow step after step, and who holds it?
#pragma once

#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {

// The fastest growth first.
std::vector<Finding> FindMemoryGrowth(const AnalysisContext& context, const MemoryLevels& levels);

}  // namespace gpuscope::analysis
