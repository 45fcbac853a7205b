// Loads files on a few threads, and shows on a terminal how far it has come.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/model/trace.h"
#include "tools/import/folders.h"
#include "tools/import/native/load.h"

namespace gpuscope::cli {

// The most files that are being loaded, or lie loaded, while one is visited.
inline constexpr size_t kMaxFilesAhead = 4;

// Whether it can be read only once.
bool IsPipe(const std::string& path);

using FileVisitor = std::function<absl::Status(size_t file, std::vector<model::Trace>&& traces)>;

// Calls `visit` on this thread, in order, until the first error. A wrong guess is passed over,
// unless no file is a trace. `excerpts` is empty, or has one for each file; a pipe is read whole.
absl::Status LoadInOrder(const std::vector<import::TraceFile>& files, const FileVisitor& visit,
                         absl::Span<import::Excerpt> excerpts = {});

}  // namespace gpuscope::cli
