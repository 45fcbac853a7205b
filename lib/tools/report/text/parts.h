// Helpers that the sections of the text report share: tables, headings and common figures.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/text.h"
#include "tools/report/text/table.h"

namespace gpuscope::report {

inline constexpr size_t kMaxRows = 15;
inline constexpr size_t kMaxLongTableRows = 60;

inline std::string Percent(int64_t part, int64_t whole) {
  if (whole == 0) return "-";
  return absl::StrFormat("%.1f%%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

inline std::string TimeOrDash(std::optional<int64_t> ns) {
  return ns ? base::FormatDuration(*ns) : "-";
}

inline std::string MoreRowsNote(size_t rows, size_t shown) {
  return rows > shown ? absl::StrCat("  ... and ", rows - shown, " more; --json has them all\n")
                      : "";
}

inline std::string SectionHeading(absl::string_view title, Tone tone = Tone::kHeading) {
  return absl::StrCat("\n", Painted(tone, title), "\n");
}

using Cells = std::vector<std::string>;

// Shows the first `max_rows` rows, and says how many more there are. Empty if there are no rows.
template <class Row, class CellsOfRow>
std::string Table(Cells headings, const std::vector<Row>& rows, size_t max_rows, CellsOfRow cells) {
  if (rows.empty()) return "";
  TextTable table(std::move(headings));
  for (size_t i = 0; i < std::min(rows.size(), max_rows); ++i) table.AddRow(cells(rows[i]));
  return absl::StrCat("\n", table.Render(), MoreRowsNote(rows.size(), max_rows));
}

}  // namespace gpuscope::report
