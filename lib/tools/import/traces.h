// Reads a trace file of any kind.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/model/trace.h"
#include "tools/import/native/load.h"
#include "tools/import/progress.h"

namespace gpuscope::import {

// One trace for each process in the file. An error starts with the path. Only our own format can be
// read in part.
absl::StatusOr<std::vector<model::Trace>> LoadTraces(const std::string& path);
absl::StatusOr<std::vector<model::Trace>> LoadTraces(const std::string& path, Progress& progress,
                                                     Excerpt* excerpt = nullptr);

// The same for the contents of a file.
absl::StatusOr<std::vector<model::Trace>> ParseTraces(absl::string_view bytes);

}  // namespace gpuscope::import
