// Finds the scopes and ranges that a program began and never ended.
#pragma once

#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

// One finding for each site and symptom, the most frequent first.
std::vector<Finding> FindUnclosedScopes(const model::Trace& trace);

}  // namespace gpuscope::analysis
