// Loads a trace file in any supported format: gpuscope's own, Chrome JSON, or Nsight Systems'
// SQLite.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/model/trace.h"
#include "tools/import/native/load.h"
#include "tools/import/progress.h"

namespace gpuscope::import {

// Returns one trace for each process in the file. An error message starts with the path.
// `partial_read` applies only to gpuscope's own format; other files are read whole.
absl::StatusOr<std::vector<model::Trace>> LoadTraces(const std::string& path);
absl::StatusOr<std::vector<model::Trace>> LoadTraces(const std::string& path, Progress& progress,
                                                     PartialRead* partial_read = nullptr);

// The same for the contents of a file.
absl::StatusOr<std::vector<model::Trace>> ParseTraces(absl::string_view bytes);

}  // namespace gpuscope::import
