// Expands the files and folders on a command line into a list of trace files.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gpuscope::import {

struct TraceFile {
  std::string path;
  std::string folder = {};  // the folder in which it was found, if any
  bool is_named = true;     // the command line names the file itself
  // Only its first bytes suggest a trace. If loading it gives NotFound, it is not a trace and
  // should be skipped.
  bool is_unconfirmed = false;
};

// Keeps the order of `paths`, and lists each capture once. A folder expands to the traces directly
// inside it, sorted by name, and includes those that cannot be read. `output` is the file that the
// command will write, if any.
absl::StatusOr<std::vector<TraceFile>> FindTraceFiles(const std::vector<std::string>& paths,
                                                      const std::string& output = "");

}  // namespace gpuscope::import
