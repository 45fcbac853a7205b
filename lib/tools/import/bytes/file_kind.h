// Detects a file's format from its first bytes.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gpuscope::import {

inline constexpr size_t kHeadBytes = 64 << 10;

enum class FileKind { kNative, kCrash, kJson, kSqlite, kNsightReport, kOther };

// `head` is the start of the file after Unwrap. The extension of `path` is used only if the content
// is not recognised.
FileKind DetectFileKind(absl::string_view head, absl::string_view path);

// The message that tells the user how to convert an .nsys-rep file to SQLite.
std::string HowToConvertNsightReport(const std::string& path);

// For a format that is recognised but cannot be read, such as a zip archive, returns an error that
// says what to do. Returns OK for any other file.
absl::Status RejectUnsupportedFormat(absl::string_view head, const std::string& path);

}  // namespace gpuscope::import
