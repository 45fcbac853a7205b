// Loads trace files on a few threads, and shows the progress if stderr is a terminal.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/model/trace.h"
#include "tools/analysis/unreadable_file.h"
#include "tools/import/folders.h"
#include "tools/import/native/load.h"

namespace gpuscope::cli {

// How many files can be loading, or loaded and waiting, while one is visited.
inline constexpr size_t kMaxFilesAhead = 4;

// True for anything but a regular file. Such an input can be read only once.
bool IsPipe(const std::string& path);

using FileVisitor = std::function<absl::Status(size_t file, std::vector<model::Trace>&& traces)>;

using UnreadableFiles = std::vector<analysis::UnreadableFile>;

// Calls `visit` on this thread, in order, until the first error. A file from a folder that cannot
// be read is skipped and returned, unless no file of that folder can be read. An unconfirmed file
// that is not a trace is skipped, unless no file is a trace. `partial_reads` is empty, or has an
// entry for each file; a pipe is always read whole.
absl::StatusOr<UnreadableFiles> LoadInOrder(const std::vector<import::TraceFile>& files,
                                            const FileVisitor& visit,
                                            absl::Span<import::PartialRead> partial_reads = {});

}  // namespace gpuscope::cli
