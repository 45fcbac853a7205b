// Finds the scope argument, such as a sequence length, that makes a program rebuild its CUDA graph.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::analysis {

struct VaryingArgument {
  std::string key;
  uint64_t values = 0;  // how many distinct values the builds had
};

// Looks at the scopes around each build and inside its capture, for the argument whose value
// changes when there is a build and only then. `call_build` gives each call's build, or kNoRow, and
// `builds` is the number of builds.
std::optional<VaryingArgument> FindVaryingArgument(const model::Trace& trace,
                                                   const std::vector<uint32_t>& call_build,
                                                   uint64_t builds);

}  // namespace gpuscope::analysis
