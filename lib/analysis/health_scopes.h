// Which scopes and ranges were begun and never ended?
#pragma once

#include <vector>

#include "analysis/findings.h"
#include "model/trace.h"

namespace gpuscope::analysis {

// One finding for each place in the program, the most frequent first.
std::vector<Finding> FindUnclosedScopes(const model::Trace& trace);

}  // namespace gpuscope::analysis
