// Snapshots of one process that overlap in time repeat each other's events. This finds them, and
// reads them as one trace that has each event once.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/model/trace.h"

namespace gpuscope::import {

struct SnapshotFile {
  std::string path;
  size_t position = 0;  // among the paths that were searched
  int64_t start_ns = 0;
  int64_t until_ns = 0;
};

// Two or more that together cover one stretch of time, in the order of their paths.
using OverlappingSnapshots = std::vector<SnapshotFile>;

// Crash files count as snapshots. Ignores all other files, pipes, and whatever cannot be read.
std::vector<OverlappingSnapshots> FindOverlappingSnapshots(const std::vector<std::string>& paths);

// The result has the trigger of the snapshot that starts first, and the open calls and unfinished
// work of the one that ends last.
absl::StatusOr<model::Trace> MergeSnapshots(OverlappingSnapshots snapshots);

}  // namespace gpuscope::import
