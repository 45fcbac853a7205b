// Reads decimal numbers exactly. A double would lose the last digits of a timestamp.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace gpuscope::import {

// Returns `text`, such as "-12.5" or "1.7e+15", times 10^`scale`, rounded to the nearest integer.
// Returns nullopt if `text` is not a number or the result does not fit.
std::optional<int64_t> ParseDecimal(absl::string_view text, int scale = 0);

}  // namespace gpuscope::import
