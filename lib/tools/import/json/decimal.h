// Reads decimal numbers exactly. A double would lose the last digits of a timestamp.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace gpuscope::import {

// `text`, such as "-12.5" or "1.7e+15", times ten to the power of `scale`, rounded to the nearest
// integer. Nothing if it is no number or does not fit.
std::optional<int64_t> ParseDecimal(absl::string_view text, int scale = 0);

}  // namespace gpuscope::import
