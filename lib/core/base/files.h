// Small helpers for reading and writing files, and for paths.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gpuscope::base {

// "WHAT: No such file or directory", from errno.
absl::Status ErrnoError(absl::string_view what);

// The first 4 KiB of a file such as those in /proc; empty if it cannot be read.
std::string ReadSmallFile(const std::string& path);

// Writes all of `bytes`, through interruptions and short writes. On failure errno says why.
bool WriteAll(int fd, absl::string_view bytes);

absl::Status CreateFolders(const std::string& path);

// Resolves `path` against the current folder, so that a later chdir does not move it.
std::string AbsolutePath(const std::string& path);

// What follows the last slash.
absl::string_view BaseName(absl::string_view path);

}  // namespace gpuscope::base
