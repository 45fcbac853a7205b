// The kinds of detail that the settings can leave out of a recording. A trace stores their names,
// which docs/reference/settings.md explains.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuscope::base {

enum class Detail : uint8_t {
  // The words of GPUSCOPE_SKIP
  kCopies,
  kMemsets,
  kSyncs,
  kMemory,
  kStacks,
  kNvml,
  kNvtx,
  kOverhead,
  kOffCpu,
  kPython,
  // From other settings
  kOtherCalls,  // calls that neither queue work nor block
  kCalls,
  kGraphNodes,
};
inline constexpr Detail kLastSkippable = Detail::kPython;

absl::string_view DetailName(Detail detail);
std::optional<Detail> DetailNamed(absl::string_view name);

// What a reader cannot see when the named detail is left out. The name may come from a later
// version.
absl::string_view ExplainLeftOut(absl::string_view name);

class DetailSet {
 public:
  bool Has(Detail detail) const { return (bits_ & Bit(detail)) != 0; }
  void Add(Detail detail) { bits_ |= Bit(detail); }
  std::vector<std::string> Names() const;

 private:
  static uint32_t Bit(Detail detail) { return uint32_t{1} << static_cast<int>(detail); }

  uint32_t bits_ = 0;
};

}  // namespace gpuscope::base
