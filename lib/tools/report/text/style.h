// The width of the text report, and whether it uses colour.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace gpuscope::report {

inline constexpr size_t kReportColumns = 100;

struct TextStyle {
  size_t columns = kReportColumns;
  bool colour = false;
};

// For the whole process, as it has one stdout. Set it before any text is made. Returns the
// style that it replaces.
TextStyle SetTextStyle(TextStyle style);

// Tables take all of the width. Sentences take no more than is easy to read.
size_t TableColumns();
size_t ProseColumns();

enum class Tone : uint8_t { kHeading, kGood, kWarning, kBad };

// Colours `text`. No other code writes escape sequences. `text` must already be safe to print and
// laid out, because the sequences would count towards its width. Each line is coloured separately,
// so that `head` and `less -R` work.
std::string Painted(Tone tone, absl::string_view text);
std::string Painted(Tone tone, absl::string_view text, bool colour);

}  // namespace gpuscope::report
