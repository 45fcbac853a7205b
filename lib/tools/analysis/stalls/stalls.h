// Finds what slows a trace's steady time. Each detector gathers evidence and proposes an edit, and
// the replay decides whether that gains enough to report.
#pragma once

#include <vector>

#include "tools/analysis/findings/finding.h"
#include "tools/analysis/prediction/pricer.h"
#include "tools/analysis/serving/step_explainer.h"

namespace gpuscope::analysis {

// The findings have their ids, and are ranked.
std::vector<Finding> FindStalls(const Pricer& pricer, const StepExplainer& explainer);

}  // namespace gpuscope::analysis
