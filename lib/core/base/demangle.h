// Turns mangled C++ names into their source spelling, at a bounded cost.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace gpuscope::base {

// A mangled name can refer back to its own parts, so 200 bytes can stand for gigabytes of text.
inline constexpr size_t kMaxDemangledBytes = 32 << 10;

// The C++ spelling of a mangled name. Any other name comes back unchanged, and so does one whose
// spelling is over kMaxDemangledBytes.
std::string Demangle(absl::string_view name);

}  // namespace gpuscope::base
