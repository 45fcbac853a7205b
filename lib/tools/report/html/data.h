// The JSON that a page carries, and how it is kept small and harmless.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "tools/report/json/parts.h"

namespace gpuscope::html {

using report::Json;

inline constexpr size_t kMostRows = 1000;
inline constexpr size_t kMostCharacters = 1000;

// Control characters and direction overrides spelled out, and the middle cut from a long name.
std::string Legible(absl::string_view name, size_t most_characters);

// Whether it is a C++ function's, whose parameters say little. Those of "Memset (Device)" say a
// lot.
inline bool IsSignature(absl::string_view name) {
  return absl::StartsWith(name, "void ") || absl::StrContains(name, "::") ||
         (absl::EndsWith(name, ")") && !absl::StrContains(name, " ("));
}

// Holds nothing that could end the element around it.
std::string Embedded(const Json& value);

// {"figures": ..., "cuts": {PATH: {"shown", "of"}}, "names_cut_to": N or null}, in `most_bytes`.
// Every string of `figures` is made legible, and each long list keeps its most telling rows.
std::string Fitted(const Json& figures, size_t most_bytes);

}  // namespace gpuscope::html
