// Chrome JSON as PyTorch's profiler (Kineto) and gpuscope write it.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "import/byte_source.h"
#include "model/trace.h"

namespace gpuscope::import {

// One trace for each process, in order of pid. JSON that is no such trace gives NotFound.
absl::StatusOr<std::vector<model::Trace>> ImportKineto(ByteSource& source);

}  // namespace gpuscope::import
