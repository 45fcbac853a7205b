// Cleans up the value of an environment variable.
#pragma once

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"

namespace gpuscope::base {

// Strips the spaces, line ends and quotation marks that env files and YAML leave behind.
inline absl::string_view Unquoted(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const bool quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? absl::StripAsciiWhitespace(text.substr(1, text.size() - 2)) : text;
}

}  // namespace gpuscope::base
