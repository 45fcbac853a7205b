// Turns what profilers write in place of JSON into JSON. Released versions of Kineto paste names
// and values into their output as they are, which gives text such as this:
//
//   {"name": "resize 5" image", "pid": 1, "args": {, "Process Group Description": , "Rank": 0}}
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace gpuscope::import {

// A repair looks at most this far past the bytes that it has read.
inline constexpr size_t kRepairLookaheadBytes = 256;

struct RepairedJson {
  bool ok = false;
  size_t bytes_read = 0;  // the size of the value; after a failure, where the repair gave up
  std::string text;
};

// Repairs the value with which `text` starts, and which is an event or the value of a member. It
// mends quotes, backslashes, control characters and invalid UTF-8 in strings; values that are
// missing or lack their quotes; and commas that are missing or spare. It gives up where a string
// runs into another event.
RepairedJson RepairJson(absl::string_view text);

// Whether a closing bracket before `text` can end a value, and is not just part of a name.
bool CanFollowBracket(absl::string_view text);

}  // namespace gpuscope::import
