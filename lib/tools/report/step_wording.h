// Says in words what was taken for a step, and why.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::report {

// What follows "steps" in a sentence: `marked by "decode"`, "found from cudaGraphLaunch".
std::string StepMark(const analysis::StepOrigin& origin);

// One or two sentences.
std::string StepReason(const analysis::StepOrigin& origin, size_t step_count);

absl::string_view StepSourceName(analysis::StepSource source);        // "python_function"
absl::string_view WarmUpEvidenceName(analysis::WarmUpEvidence kind);  // "graph_build"

}  // namespace gpuscope::report
