// Which scope argument makes a program build another graph?
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::analysis {

struct VaryingArgument {
  std::string key;
  uint64_t values = 0;  // different ones, among the builds
};

// The argument, of a scope around a build or inside its capture, whose value changes when there is
// a build and only then. `call_build` numbers the builds that each call is part of, or is kNoRow.
std::optional<VaryingArgument> FindVaryingArgument(const model::Trace& trace,
                                                   const std::vector<uint32_t>& call_build,
                                                   uint64_t builds);

}  // namespace gpuscope::analysis
