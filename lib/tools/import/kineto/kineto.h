// Imports Chrome trace JSON, as written by PyTorch's profiler (Kineto) or by gpuscope.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/model/trace.h"
#include "tools/import/bytes/byte_source.h"

namespace gpuscope::import {

// Returns one trace for each process, in order of pid. Returns NotFound for JSON that is not a
// trace.
absl::StatusOr<std::vector<model::Trace>> ImportKineto(ByteSource& source);

}  // namespace gpuscope::import
