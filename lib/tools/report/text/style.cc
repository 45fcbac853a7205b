#include "tools/report/text/style.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace gpuscope::report {
namespace {

constexpr size_t kMinColumns = 60;

TextStyle process_style;

}  // namespace

TextStyle SetTextStyle(TextStyle style) { return std::exchange(process_style, style); }

size_t TableColumns() { return std::max(process_style.columns, kMinColumns); }

size_t ProseColumns() { return std::min(TableColumns(), kReportColumns); }

std::string Painted(Tone tone, absl::string_view text) {
  return Painted(tone, text, process_style.colour);
}

std::string Painted(Tone tone, absl::string_view text, bool colour) {
  if (!colour) return std::string(text);
  static constexpr const char* kCodes[] = {"1", "1;32", "1;33", "1;31"};
  return absl::StrJoin(
      absl::StrSplit(text, '\n'), "\n", [&](std::string* out, absl::string_view line) {
        if (line.empty()) return;
        absl::StrAppend(out, "\x1B[", kCodes[static_cast<size_t>(tone)], "m", line, "\x1B[0m");
      });
}

}  // namespace gpuscope::report
