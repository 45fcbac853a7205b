// Does memory grow step after step, and who holds it?
#pragma once

#include <vector>

#include "analysis/findings.h"
#include "analysis/memory_levels.h"
#include "analysis/subject.h"

namespace gpuscope::analysis {

// The fastest growth first.
std::vector<Finding> FindMemoryGrowth(const Subject& subject, const MemoryLevels& levels);

}  // namespace gpuscope::analysis
