// Makes users' text safe to show, and formats names, sizes and durations for people.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace gpuscope::base {

inline constexpr size_t kMaxUtf8Bytes = 4;

// Writes one character as UTF-8 and returns its size; a value that is no character gives U+FFFD.
// It allocates nothing and ignores the locale, so it is safe on a host's thread.
size_t EncodeUtf8(char32_t code, char (&out)[kMaxUtf8Bytes]);

// Replaces each byte that is not part of valid UTF-8 with U+FFFD.
std::string ValidUtf8(absl::string_view text);

// Appends `text` as a quoted JSON string. Invalid bytes become U+FFFD, and so does NUL, at which
// Perfetto would cut the string short.
void AppendJsonString(absl::string_view text, std::string& out);

// One line that a terminal shows as it is: controls, direction overrides and invalid bytes are
// written as \xNN.
std::string TerminalSafe(absl::string_view text);

std::string FormatBytes(uint64_t bytes);  // "512 B", "1.5 MiB"
std::string FormatDuration(int64_t ns);   // "830 ns", "12.3 us", "4.56 ms", "1.20 s"

}  // namespace gpuscope::base
