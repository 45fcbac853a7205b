// Paragraphs and tables, for a terminal or as Markdown.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "tools/report/text/style.h"

namespace gpuscope::report {

// Text is escaped, so none of it can act as markup or as control characters.
class Document {
 public:
  explicit Document(bool markdown) : markdown_(markdown) {}

  void Heading(absl::string_view text, Tone tone = Tone::kHeading);
  void Paragraph(absl::string_view text);
  void Item(absl::string_view text);
  // The first row holds the headings, and the first column the names. Adds nothing if there are
  // only headings.
  void Table(const std::vector<std::vector<std::string>>& rows);

  const std::string& text() const { return text_; }

 private:
  void StartBlock();

  const bool markdown_;
  std::string text_;
};

}  // namespace gpuscope::report
