#include "tools/symbols/function_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/demangle.h"

namespace gpuscope::symbols {
namespace {

// The length of the bracketed group that `text` starts with. Inside round or square brackets, an
// angle bracket may be a comparison.
size_t GroupLength(absl::string_view text) {
  int angles = 0;
  int others = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    others += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
    if (others == 0) angles += c == '<' ? 1 : c == '>' ? -1 : 0;
    if (angles <= 0 && others <= 0) return i + 1;
  }
  return text.size();
}

// The length of "operator()", "operator<<" or "operator bool" at the start of `text`, or 0.
size_t OperatorLength(absl::string_view text) {
  constexpr absl::string_view kKeyword = "operator";
  const char next = text.size() > kKeyword.size() ? text[kKeyword.size()] : '_';
  if (!absl::StartsWith(text, kKeyword) || absl::ascii_isalnum(next) || next == '_' || next == ':')
    return 0;
  if (next == '(') return std::min(kKeyword.size() + 2, text.size());
  return std::min({text.find('('), text.find(" <"), text.size()});
}

}  // namespace

std::string ShortFunctionName(absl::string_view symbol) {
  // What follows a dot marks the compiler's copy of a function, and what follows @ its version.
  const std::string full = absl::StrReplaceAll(
      base::Demangle(symbol.substr(0, symbol.find_first_of(".@", 1))),
      {{"(anonymous namespace)::", ""}, {") const", ")"}, {" &&", ""}, {" &", ""}});
  std::string name;
  for (absl::string_view rest = full; !rest.empty();) {
    if (const size_t length = name.empty() || name.back() == ':' ? OperatorLength(rest) : 0) {
      name.append(rest.data(), length);
      rest.remove_prefix(length);
      absl::ConsumePrefix(&rest, " ");
    } else if (absl::StrContains("<([", rest.front())) {
      rest.remove_prefix(GroupLength(rest));
    } else if (absl::ConsumePrefix(&rest, " ")) {
      name.clear();  // that was the return type
    } else {
      name += rest.front();
      rest.remove_prefix(1);
    }
  }
  return name.empty() ? full : name;
}

}  // namespace gpuscope::symbols
