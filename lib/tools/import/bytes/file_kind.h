// Tells what a file is from its first bytes.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gpuscope::import {

inline constexpr size_t kHeadBytes = 64 << 10;

enum class FileKind { kNative, kJson, kSqlite, kNsightReport, kOther };

// `head` is unwrapped. The name counts only where the content says nothing.
FileKind KindOf(absl::string_view head, absl::string_view path);

std::string HowToConvertReport(const std::string& path);

// What to do with a file that is known, but not readable as it is. OK for any other.
absl::Status AdviseOn(absl::string_view head, const std::string& path);

}  // namespace gpuscope::import
