// Which files the paths on a command line stand for.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gpuscope::import {

struct TraceFile {
  std::string path;
  // It lay in a folder and looks like a trace. If loading it gives NotFound, it was something else.
  bool is_guess = false;
};

// Each capture once, in order. A folder stands for the traces directly in it, by name.
absl::StatusOr<std::vector<TraceFile>> FindTraceFiles(const std::vector<std::string>& paths);

}  // namespace gpuscope::import
