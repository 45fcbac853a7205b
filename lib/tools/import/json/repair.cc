#include "tools/import/json/repair.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace gpuscope::import {
namespace {

// Skips spaces, and then takes one of `bytes` if it comes next.
bool ConsumeOneOf(absl::string_view& text, absl::string_view bytes) {
  text = absl::StripLeadingAsciiWhitespace(text);
  if (text.empty() || !absl::StrContains(bytes, text[0])) return false;
  text.remove_prefix(1);
  return true;
}

// "pid" if `text` starts with `, "pid":`, and otherwise empty.
absl::string_view FollowingKey(absl::string_view text) {
  if (!ConsumeOneOf(text, ",")) return {};
  while (ConsumeOneOf(text, ",")) continue;
  if (!ConsumeOneOf(text, "\"")) return {};
  const absl::string_view key = text.substr(0, text.find('"'));
  text.remove_prefix(key.size());
  return ConsumeOneOf(text, "\"") && ConsumeOneOf(text, ":") ? key : absl::string_view();
}

// Whether `text` starts with `bracket`, followed by what can follow a value.
bool ClosesWith(absl::string_view text, absl::string_view bracket) {
  ConsumeOneOf(text, ",");
  return ConsumeOneOf(text, bracket) && CanFollowBracket(text);
}

class JsonRepairer {
 public:
  explicit JsonRepairer(absl::string_view text) : text_(text) {}

  RepairedJson Run() && {
    bool ok = ReadValue();
    while (ok && !closers_.empty()) ok = ReadItemOrCloser();
    return {ok, next_, std::move(out_)};
  }

 private:
  bool InArray() const { return !closers_.empty() && closers_.back() == ']'; }

  // False at the end of the text.
  bool Skip(absl::string_view bytes) {
    next_ = std::min(text_.find_first_not_of(bytes, next_), text_.size());
    return next_ < text_.size();
  }

  bool ReadItemOrCloser() {
    if (!Skip(", \t\r\n")) return false;
    if (text_[next_] == closers_.back()) {
      out_ += text_[next_++];
      closers_.pop_back();
      return true;
    }
    if (out_.back() != '{' && out_.back() != '[') out_ += ',';
    if (InArray()) return text_[next_] != '}' && ReadValue();
    if (text_[next_] != '"' || !ReadString(/*is_key=*/true)) return false;
    next_ = text_.find(':', next_) + 1;
    out_ += ':';
    return ReadValue();
  }

  // Of an object or an array, reads only the opening bracket.
  bool ReadValue() {
    if (!Skip(" \t\r\n")) return false;
    const char first = text_[next_];
    if (first == '"') return ReadString(/*is_key=*/false);
    if (first != '{' && first != '[') return ReadBareValue();
    out_ += text_[next_++];
    closers_ += first == '{' ? '}' : ']';
    return true;
  }

  // A number or a word stays as it is. Anything else becomes a string, which may be empty.
  bool ReadBareValue() {
    const size_t start = next_;
    next_ = std::min(text_.find_first_of(",\"{}]", start), text_.size());
    if (next_ == text_.size() || text_[next_] == '{') return false;
    const absl::string_view value = absl::StripAsciiWhitespace(text_.substr(start, next_ - start));
    const bool is_token = absl::c_all_of(value, [](char byte) {
      return absl::ascii_isalnum(byte) || absl::StrContains("+-.", byte);
    });
    if (is_token && !value.empty()) {
      absl::StrAppend(&out_, value);
    } else {
      base::AppendJsonString(value, out_);
    }
    return true;
  }

  absl::string_view TextAfter(size_t quote) const {
    return text_.substr(quote + 1, kRepairLookaheadBytes);
  }

  // A quote ends a string only if what follows it can follow the string. A name can also hold a
  // whole dictionary, as in `f({"a": "b", "c": "d"})`; in there, only the event's "pid" counts.
  bool EndsString(size_t quote, bool is_key, bool in_dictionary) const {
    absl::string_view rest = TextAfter(quote);
    if (is_key) return ConsumeOneOf(rest, ":");
    if (InArray()) {
      return ClosesWith(rest, "]") ||
             (ConsumeOneOf(rest, ",") && ConsumeOneOf(rest, "\"[{-0123456789"));
    }
    const absl::string_view key = FollowingKey(rest);
    return in_dictionary ? key == "pid" : !key.empty() || ClosesWith(rest, "}");
  }

  bool ReadString(bool is_key) {
    std::string value;
    int dictionaries = 0;
    for (++next_; next_ < text_.size(); ++next_) {
      const char byte = text_[next_];
      const absl::string_view rest = text_.substr(next_ + 1);
      if (byte == '"') {
        if (EndsString(next_, is_key, dictionaries > 0)) {
          ++next_;
          base::AppendJsonString(value, out_);
          return true;
        }
        if (absl::StartsWith(rest, "ph\":")) return false;
        if (absl::EndsWith(value, "{")) ++dictionaries;
      }
      if (byte == '}' && dictionaries > 0) --dictionaries;
      // Any other backslash is part of a Windows path, even one before the closing quote.
      const bool escapes =
          byte == '\\' &&
          (absl::StartsWith(rest, "\\") ||
           (absl::StartsWith(rest, "\"") && FollowingKey(TextAfter(next_ + 1)).empty()));
      value += escapes ? text_[++next_] : byte;
    }
    return false;
  }

  const absl::string_view text_;
  size_t next_ = 0;
  std::string closers_;  // the closing bracket of each open object and array
  std::string out_;
};

}  // namespace

bool CanFollowBracket(absl::string_view text) {
  bool is_separated = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char byte = text[i];
    if (static_cast<unsigned char>(byte) <= ' ') continue;
    if (byte == ',' || byte == '{' || byte == '}' || byte == '[' || byte == ']') {
      is_separated = true;
      continue;
    }
    // A quote before a comma is the one that ends the name.
    return is_separated && (byte == '"' ? text.substr(i + 1, 1) != "," : absl::ascii_isdigit(byte));
  }
  return true;
}

RepairedJson RepairJson(absl::string_view text) { return JsonRepairer(text).Run(); }

}  // namespace gpuscope::import
