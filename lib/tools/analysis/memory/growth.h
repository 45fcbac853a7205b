// Detects memory that grows step after step, and finds who holds it.
#pragma once

#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {

// Sorted by the bytes gained, most first.
std::vector<Finding> FindMemoryGrowth(const AnalysisContext& context, const MemoryLevels& levels);

}  // namespace gpuscope::analysis
