// Shortens the names of functions for display in call stacks.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace gpuscope::symbols {

// "model::Cache::Grow": demangled, without return type, template arguments or parameters.
std::string ShortFunctionName(absl::string_view symbol);

}  // namespace gpuscope::symbols
