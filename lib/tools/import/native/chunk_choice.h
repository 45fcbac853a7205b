// Unpacks only those chunks of a file that bear on a stretch of time.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "core/format/file_reader.h"
#include "core/model/trace.h"

namespace gpuscope::import {

struct FileContents {
  format::Records records;  // with the scopes that were still open
  pb::State state;
  format::ReadSummary summary;
  uint64_t chunks_left_out = 0;  // but for their memory events
};

// Enough of the file that, once joined and cut to `wanted`, it is the same as the whole would be.
// For an empty window, enough to tell its state and its extent. Nothing if the indexes cannot tell
// what is enough, or if anything is amiss: reading the whole file then says what.
std::optional<FileContents> ReadChunksFor(absl::string_view file, model::Window wanted);

}  // namespace gpuscope::import
