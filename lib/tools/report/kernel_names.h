// Shortens kernel names, which templates can make thousands of characters long.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace gpuscope::report {

// A demangled name without "void", "(anonymous namespace)::" and its parameters.
std::string BriefKernelName(absl::string_view name);

// For each name, one of at most `columns` characters that no other name gets. A long template keeps
// the words that fewest of the others have.
absl::flat_hash_map<std::string, std::string> ShortKernelNames(
    const std::vector<std::string>& names, size_t columns);

}  // namespace gpuscope::report
