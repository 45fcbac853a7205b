#include "base/api_names.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuscope::base {

absl::string_view PlainCallName(absl::string_view name) {
  // A CUDA version has four digits or more; "_v2" is part of the name.
  if (const size_t suffix = name.rfind("_v"); suffix != name.npos) {
    const absl::string_view digits = name.substr(suffix + 2);
    if (digits.size() >= 4 && absl::c_all_of(digits, absl::ascii_isdigit)) {
      name = name.substr(0, suffix);
    }
  }
  absl::ConsumeSuffix(&name, "_ptsz");
  absl::ConsumeSuffix(&name, "_ptds");
  return name == "__cudaLaunchKernel" ? name.substr(2) : name;
}

bool IsPollingCall(absl::string_view name) { return absl::EndsWith(name, "Query"); }

bool IsNoisyCall(absl::string_view name) {
  constexpr absl::string_view kParts[] = {"Get",       "PeekAtLastError", "IsCapturing",
                                          "Occupancy", "CanAccessPeer",   "__cuda"};
  if (absl::StrContains(name, "Launch")) return false;
  return IsPollingCall(name) ||
         absl::c_any_of(kParts, [&](auto part) { return absl::StrContains(name, part); });
}

}  // namespace gpuscope::base
