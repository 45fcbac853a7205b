// How wide text is laid out, and whether it has colour.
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

// The only source of escape sequences. `text` must be safe to print already, and laid out: the
// sequences would count towards its width. Each line stands alone, for `head` and `less -R`.
std::string Painted(Tone tone, absl::string_view text);
std::string Painted(Tone tone, absl::string_view text, bool colour);

}  // namespace gpuscope::report
