// Loads gpuscope's own trace files (.gpuscope.pb) into a model::Trace.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/model/trace.h"
#include "tools/import/native/chunk_choice.h"

namespace gpuscope::import {

// Asks the reader to unpack only the chunks that the window `wanted` needs. The caller must still
// call CutTrace. With an empty window, only the trace's state and extent are valid.
struct PartialRead {
  model::Window wanted;
  uint64_t chunks_skipped = 0;  // set by the reader; 0 means that the whole trace was read
};

// Damage and a missing end are not errors; they show in Trace::losses.
absl::StatusOr<model::Trace> ParseTrace(absl::string_view file,
                                        PartialRead* partial_read = nullptr);
absl::StatusOr<model::Trace> LoadTrace(const std::string& path);

// The two halves of ParseTrace.
absl::StatusOr<FileContents> ReadAllChunks(absl::string_view file);
absl::StatusOr<model::Trace> BuildNativeTrace(FileContents contents);

// Lists the traces and crash files in a folder, in no order; the list is empty if the folder cannot
// be read. For paths that users type, use FindTraceFiles in tools/import/folders.h.
std::vector<std::string> NativeTracesIn(const std::string& folder);

// Whether `path` is named like a trace or a crash file of the library.
bool HasNativeSuffix(absl::string_view path);

}  // namespace gpuscope::import
