// Chrome JSON as PyTorch's profiler (Kineto) and gpuscope write it.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/model/trace.h"
#include "tools/import/bytes/byte_source.h"

namespace gpuscope::import {

// One trace for each process, in order of pid. JSON that is no such trace gives NotFound.
absl::StatusOr<std::vector<model::Trace>> ImportKineto(ByteSource& source);

}  // namespace gpuscope::import
