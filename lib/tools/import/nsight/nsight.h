// Imports the SQLite files that Nsight Systems writes with `nsys export`.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/model/trace.h"
#include "tools/import/nsight/database.h"
#include "tools/import/progress.h"

namespace gpuscope::import {

// One trace for each process, in order of pid. Any other database gives NotFound.
absl::StatusOr<std::vector<model::Trace>> ImportNsight(Database& database, Progress& progress);

}  // namespace gpuscope::import
