// Which scope is the program's step?
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

// The rows of the scope with this name or path; with no name, of ProfilerStep, or else of the
// outermost repeating scope that covers most of the GPU work. In order of thread, then start, and
// none inside another.
std::vector<uint32_t> ChooseStepScopes(const model::Trace& trace, absl::string_view name);

}  // namespace gpuscope::analysis
