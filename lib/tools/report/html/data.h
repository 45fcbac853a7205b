// Keeps the JSON inside a page small, and safe to embed and to show.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "tools/report/json/parts.h"

namespace gpuscope::html {

using report::Json;

inline constexpr size_t kMaxRows = 1000;
inline constexpr size_t kMaxCharacters = 1000;

// Spells out control characters and direction overrides, and cuts the middle out of a long name.
std::string DisplayText(absl::string_view name, size_t max_characters);

// Whether `name` looks like a C++ function's signature, whose parameters can be dropped. The
// parentheses of a name such as "Memset (Device)" must stay.
inline bool IsSignature(absl::string_view name) {
  return absl::StartsWith(name, "void ") || absl::StrContains(name, "::") ||
         (absl::EndsWith(name, ")") && !absl::StrContains(name, " ("));
}

// Serializes `value` with every "<" escaped, so that nothing in it can end the script element
// around it.
std::string ScriptSafeJson(const Json& value);

// Serializes {"figures": ..., "cuts": {PATH: {"shown", "of"}}, "names_cut_to": N or null} in at
// most `max_bytes`. Every string in `figures` goes through DisplayText, and a long list keeps its
// most important rows.
std::string FitFigures(const Json& figures, size_t max_bytes);

}  // namespace gpuscope::html
