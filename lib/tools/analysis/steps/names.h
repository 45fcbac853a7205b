// Looks for words in the name of a kernel, a call or an overhead.
#pragma once

#include <initializer_list>

#include "absl/strings/string_view.h"

namespace gpuscope::analysis {

// Ignores the case of `name`. The `parts` are in lower case.
bool ContainsAny(absl::string_view name, std::initializer_list<absl::string_view> parts);

inline bool NamesPrefill(absl::string_view name) {
  return ContainsAny(name, {"prefill", "prompt", "encode", "extend"});
}

}  // namespace gpuscope::analysis
