// Chooses which scope is the program's step, that is, one iteration of its main loop.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

// Returns the rows of the step's runs, ordered by thread and then by start, with none inside
// another. The step is the scope whose name or path is `name`. If `name` is empty, it is PyTorch's
// ProfilerStep or, failing that, the outermost repeating scope that covers most of the GPU work.
std::vector<uint32_t> ChooseStepScopes(const model::Trace& trace, absl::string_view name);

}  // namespace gpuscope::analysis
