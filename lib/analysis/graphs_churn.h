// Are graphs built again and again, and hardly replayed?
#pragma once

#include <optional>
#include <vector>

#include "analysis/findings.h"
#include "analysis/graphs_builds.h"
#include "analysis/subject.h"

namespace gpuscope::analysis {

// At most one finding, at the scope that the wasted builds share.
std::vector<Finding> FindGraphChurn(const Subject& subject, const GraphBuilds& builds);

// The time in which churn made executables pile up, if it did.
std::optional<format::Interval> FindPileUp(const Subject& subject, const GraphBuilds& builds);

}  // namespace gpuscope::analysis
