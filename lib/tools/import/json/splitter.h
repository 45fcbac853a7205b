// Cuts a Chrome trace into its events as it streams by, so that the text is never in memory whole.
// It only matches brackets and quotes; what lies within an event is for a JSON parser to judge.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tools/import/bytes/byte_source.h"

namespace gpuscope::import {

// So many bytes after each piece of text may be read, as simdjson asks.
inline constexpr size_t kJsonPadding = 64;

inline constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

struct JsonVisitor {
  absl::FunctionRef<absl::Status(absl::string_view object)> event;
  // The members of the outermost object, other than "traceEvents".
  absl::FunctionRef<void(absl::string_view key, absl::string_view value)> member;
};

struct JsonOutline {
  bool has_events = false;  // it is an array, or has one under "traceEvents"
  bool cut_short = false;
};

absl::StatusOr<JsonOutline> SplitJson(ByteSource& source, const JsonVisitor& visitor);

}  // namespace gpuscope::import
