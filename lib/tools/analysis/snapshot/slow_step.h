// Explains the step that fired the trigger for steps that are slow for their load.
#pragma once

#include <optional>
#include <utility>

#include "tools/analysis/prediction/pricer.h"
#include "tools/analysis/serving/step_explainer.h"

namespace gpuscope::analysis {

// Empty if the trace does not hold the step, or no other to compare it with.
std::optional<std::pair<SlowRun, Finding>> ExplainTriggeringStep(const Pricer& pricer);

}  // namespace gpuscope::analysis
