#include "tools/report/text/document.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/text.h"
#include "tools/report/text/table.h"

namespace gpuscope::report {
namespace {

std::string Escaped(absl::string_view text) {
  std::string out;
  for (const char byte : base::TerminalSafe(text)) {
    if (absl::StrContains(R"(\`*_[]<>|&#~$!@)", byte)) out += '\\';
    out += byte;
  }
  return out;
}

std::string MarkdownRow(const std::vector<std::string>& cells) {
  return absl::StrCat(
      "| ",
      absl::StrJoin(cells, " | ",
                    [](std::string* out, const std::string& cell) { *out += Escaped(cell); }),
      " |\n");
}

}  // namespace

void Document::StartBlock() {
  if (!text_.empty()) text_ += '\n';
}

void Document::Heading(absl::string_view text, Tone tone) {
  StartBlock();
  text_ += markdown_ ? absl::StrCat("**", Escaped(text), "**\n") : Painted(tone, Wrapped(text, 2));
}

void Document::Paragraph(absl::string_view text) {
  if (markdown_) StartBlock();
  text_ += markdown_ ? Escaped(text) + "\n" : Wrapped(absl::StrCat("  ", text), 4);
}

void Document::Item(absl::string_view text) {
  text_ +=
      markdown_ ? absl::StrCat("- ", Escaped(text), "\n") : Wrapped(absl::StrCat("  - ", text), 4);
}

void Document::Table(const std::vector<std::vector<std::string>>& rows) {
  if (rows.size() < 2) return;
  StartBlock();
  if (markdown_) {
    absl::StrAppend(&text_, MarkdownRow(rows[0]), "|---|");
    for (size_t i = 1; i < rows[0].size(); ++i) text_ += "--:|";
    text_ += '\n';
    for (size_t i = 1; i < rows.size(); ++i) text_ += MarkdownRow(rows[i]);
    return;
  }
  TextTable table(rows[0]);
  for (size_t i = 1; i < rows.size(); ++i) table.AddRow(rows[i]);
  text_ += table.Render();
}

}  // namespace gpuscope::report
