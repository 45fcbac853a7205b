// Which scopes and ranges were begun and never ended?
#pragma once

#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

// One finding for each place in the program, the most frequent first.
std::vector<Finding> FindUnclosedScopes(const model::Trace& trace);

}  // namespace gpuscope::analysis
