// Reads part of a native trace file: uses the frames' indexes to unpack only the chunks that a time
// window needs.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "core/format/file_reader.h"
#include "core/model/trace.h"

namespace gpuscope::import {

struct FileContents {
  format::Records records;  // including the scopes that were still open
  pb::State state;
  format::ReadSummary summary;
  uint64_t chunks_skipped = 0;  // only the memory events of these chunks were read
};

// Returns enough records that BuildTrace and a cut to `wanted` give the same result as with the
// whole file. For an empty window, returns only enough for the trace's state and extent.
//
// Returns nullopt if the indexes cannot show which chunks are needed, or after any error. The
// caller then reads the whole file, which reports the error.
std::optional<FileContents> ReadChunksFor(absl::string_view file, model::Window wanted);

}  // namespace gpuscope::import
