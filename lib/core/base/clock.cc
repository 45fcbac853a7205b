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
  // Linux takes "tsc" off this list when it finds that the cores' counters disagree.
  const std::string clock_sources =
      ReadSmallFile("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  ticks_are_cycles = (edx & kInvariantBit) != 0 &&
                     (clock_sources.empty() || absl::StrContains(clock_sources, "tsc"));
#endif
}

}  // namespace gpuscope::base
