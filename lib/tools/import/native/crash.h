// Reads the file that the flight recorder keeps for a crash, as the snapshot that the process would
// have saved as it died.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/model/trace.h"
#include "tools/import/native/chunk_choice.h"

namespace gpuscope::import {

// `file` must be aligned to eight bytes.
absl::StatusOr<model::Trace> ParseCrashFile(absl::string_view file);
absl::StatusOr<FileContents> ReadCrashFile(absl::string_view file);

// Whether `path` is the crash file of a process that is still alive.
bool IsCrashFileInUse(const std::string& path);

inline constexpr absl::string_view kCrashFileInUse =
    "its process is still running, and a crash file is read only once that has died";

}  // namespace gpuscope::import
