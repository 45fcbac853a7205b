// Splits a Chrome trace into its events while streaming, so that the whole text is never in memory.
// It matches brackets and quotes, and repairs a value in which they do not match. It leaves the
// inside of each event to a JSON parser.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tools/import/bytes/byte_source.h"

namespace gpuscope::import {

// This many readable bytes follow each string that a visitor receives, as simdjson requires.
inline constexpr size_t kJsonPadding = 64;

inline constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

struct JsonVisitor {
  absl::FunctionRef<absl::Status(absl::string_view object)> event;
  // The members of the outermost object, other than "traceEvents".
  absl::FunctionRef<void(absl::string_view key, absl::string_view value)> member;
};

struct JsonOutline {
  bool has_events = false;  // the file is an array, or has one under "traceEvents"
  bool cut_short = false;
  bool is_open = false;  // the list of events has no closing bracket, which Chrome's format allows
};

absl::StatusOr<JsonOutline> SplitJson(ByteSource& source, const JsonVisitor& visitor);

// Whether the object or array with which `text` starts is closed within it.
bool StartsWithWholeValue(absl::string_view text);

}  // namespace gpuscope::import
