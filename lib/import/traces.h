// Reads a trace file of any kind.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/trace.h"

namespace gpuscope::import {

// One trace for each process in the file. An error starts with the path.
absl::StatusOr<std::vector<model::Trace>> LoadTraces(const std::string& path);

}  // namespace gpuscope::import
