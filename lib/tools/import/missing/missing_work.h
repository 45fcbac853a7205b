// Marks the GPU work that another profiler's trace lacks, so that it does not read as idle time or
// as a healthy run.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/model/trace.h"
#include "tools/import/imported_records.h"
#include "tools/import/missing/diagnostics.h"

namespace gpuscope::import {

// What a file says about the recording of one of its processes.
struct Recording {
  absl::string_view how_to_trace_cuda;  // the option that the profiler needs
  const Diagnostics& diagnostics;
  // In a file that has some, a process with none is a launcher or a data loader.
  bool file_has_gpu_work = false;
  int64_t origin_ns = 0;
};

// BuildImportedTrace, with the losses of GPU work added, and their cause in the state's `problem`.
absl::StatusOr<model::Trace> BuildCheckedTrace(ImportedRecords imported,
                                               const Recording& recording);

}  // namespace gpuscope::import
