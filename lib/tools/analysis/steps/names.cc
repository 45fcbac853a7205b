#include "tools/analysis/steps/names.h"

#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace gpuscope::analysis {

bool ContainsAny(absl::string_view name, std::initializer_list<absl::string_view> parts) {
  const std::string lower = absl::AsciiStrToLower(name);
  return absl::c_any_of(parts, [&](auto part) { return absl::StrContains(lower, part); });
}

}  // namespace gpuscope::analysis
