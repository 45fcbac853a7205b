#include "report/text_table.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace gpuscope::report {
namespace {

constexpr size_t kGap = 2;
constexpr size_t kNarrowestName = 16;

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

size_t Width(absl::string_view text) { return absl::c_count_if(text, StartsCharacter); }

// Where character number `index` starts.
size_t OffsetOf(absl::string_view text, size_t index) {
  size_t offset = 0;
  while (offset < text.size() && !(StartsCharacter(text[offset]) && index-- == 0)) ++offset;
  return offset;
}

}  // namespace

std::string Shortened(const std::string& name, size_t width) {
  const size_t full = Width(name);
  if (full <= width) return name;
  const size_t tail = (width - 3) / 3;
  return name.substr(0, OffsetOf(name, width - 3 - tail)) + "..." +
         name.substr(OffsetOf(name, full - tail));
}

void TextTable::AddRow(std::vector<std::string> cells) {
  cells[0] = "  " + base::TerminalSafe(cells[0]);
  rows_.push_back(std::move(cells));
}

std::string TextTable::Render() const {
  std::vector<size_t> widths(rows_[0].size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  size_t figures_width = 0;
  for (size_t i = 1; i < widths.size(); ++i) figures_width += kGap + widths[i];
  const size_t columns = TableColumns();
  widths[0] = std::min(widths[0], columns - std::min(figures_width, columns - kNarrowestName));
  std::string text;
  for (const auto& row : rows_) {
    const std::string name = Shortened(row[0], widths[0]);
    absl::StrAppend(&text, name, std::string(widths[0] - Width(name), ' '));
    for (size_t i = 1; i < row.size(); ++i) {
      absl::StrAppend(&text, std::string(kGap + widths[i] - Width(row[i]), ' '), row[i]);
    }
    absl::StripTrailingAsciiWhitespace(&text);
    if (&row == &rows_.front()) text = Painted(Tone::kHeading, text);
    text += '\n';
  }
  return text;
}

std::string Wrapped(absl::string_view text, size_t indent) {
  const std::string safe = base::TerminalSafe(text);
  std::string out;
  size_t column = 0;
  bool first = true;
  for (const absl::string_view piece : absl::StrSplit(safe, ' ')) {
    const std::string word = Shortened(std::string(piece), ProseColumns() - indent);
    if (column + 1 + Width(word) > ProseColumns() && !first) {
      absl::StrAppend(&out, "\n", std::string(indent, ' '));
      column = indent;
    } else if (!first) {
      out += ' ';
      ++column;
    }
    first = false;
    out += word;
    column += Width(word);
  }
  return out + "\n";
}

}  // namespace gpuscope::report
