// Writes a count with its noun, in the singular or the plural.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace gpuscope::report {

// "1 graph", "2 graphs"
inline std::string CountWithNoun(uint64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace gpuscope::report
