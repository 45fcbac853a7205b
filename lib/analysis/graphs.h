// How often were CUDA graphs built, and how often replayed?
#pragma once

#include <vector>

#include "analysis/findings.h"
#include "analysis/subject.h"

namespace gpuscope::analysis {

struct GraphSummary {};

// Adds this trace's rows to `summary`.
inline std::vector<Finding> MeasureGraphs(const Subject& /*subject*/, GraphSummary& /*summary*/) {
  return {};
}

}  // namespace gpuscope::analysis
