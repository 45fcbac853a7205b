// The files of the folder assets, which the build joins and compiles in.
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
