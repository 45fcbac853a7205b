#include "core/base/clock.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "absl/strings/match.h"
#include "core/base/files.h"

namespace gpuscope::base {

bool ticks_are_cycles = false;

void ChooseTickSource() {
#ifdef __x86_64__
  constexpr unsigned kPowerManagementLeaf = 0x80000007;
  constexpr unsigned kInvariantBit = 1U << 8;
  unsigned unused = 0;
  unsigned edx = 0;
  if (__get_cpuid(kPowerManagementLeaf, &unused, &unused, &unused, &edx) == 0) return;
  // The kernel takes the counter off this list when it finds the cores out of step.
  const std::string trusted =
      ReadSmallFile("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  ticks_are_cycles =
      (edx & kInvariantBit) != 0 && (trusted.empty() || absl::StrContains(trusted, "tsc"));
#endif
}

}  // namespace gpuscope::base
