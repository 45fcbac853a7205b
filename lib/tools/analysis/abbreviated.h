// Cuts a long name short, so that it cannot crowd out the rest of a sentence or a chart.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace gpuscope::analysis {

inline std::string Abbreviated(absl::string_view name, size_t max_bytes = 32) {
  if (name.size() <= max_bytes) return std::string(name);
  size_t kept = max_bytes - 3;
  while (kept > 0 && (name[kept] & 0xC0) == 0x80) --kept;  // inside a UTF-8 character
  return absl::StrCat(name.substr(0, kept), "...");
}

}  // namespace gpuscope::analysis
