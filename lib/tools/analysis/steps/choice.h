// Chooses what is one step of a program, that is, one turn of its main loop.
#pragma once

#include "absl/strings/string_view.h"
#include "core/model/trace.h"
#include "tools/analysis/steps/candidate.h"

namespace gpuscope::analysis {

// Each result is empty if the trace has no such steps.
Candidate ChooseSteps(const model::Trace& trace);

// `name` is that of a scope, a range, a Python function or a native function, or a scope's path.
Candidate ChooseNamedSteps(const model::Trace& trace, absl::string_view name);

}  // namespace gpuscope::analysis
