// The page's style sheet and script, which the build joins from the files in assets/ and compiles
// in.
#pragma once

#include "absl/strings/string_view.h"

namespace gpuscope::html {

struct Asset {
  absl::string_view text;
  absl::string_view sha256;  // in hexadecimal
};

Asset Style();
Asset Script();

}  // namespace gpuscope::html
