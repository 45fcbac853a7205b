// Tells, from how late a sleeping thread woke, whether its whole process was frozen meanwhile.
//
// Lateness alone does not say so: the thread may have waited for a CPU, or its virtual CPU for a
// real one. But a stop signal or a cgroup's freezer wakes the thread only to put it to sleep a
// second time, and a CPU quota adds to the cgroup's throttled time.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/clock.h"

namespace gpuscope::runtime {

// Shorter times off the CPU are not recorded.
inline constexpr int64_t kMinOffCpuNs = 4 * base::kMillisecondNs;

// What the thread saw from the start of one sleep to the start of the next.
struct Sleep {
  int64_t asked_ns = 0;
  int64_t elapsed_ns = 0;
  int64_t run_delay_ns = 0;  // spent waiting for a CPU
  int64_t throttled_ns = 0;
  int64_t voluntary_switches = 0;
};

// For how long the process was frozen; 0 if it was not, or only briefly.
inline int64_t FrozenNs(const Sleep& sleep) {
  const int64_t late_ns = sleep.elapsed_ns - sleep.asked_ns;
  const int64_t stopped_ns = sleep.voluntary_switches > 1 ? late_ns - sleep.run_delay_ns : 0;
  // Some kernels count throttled time as run delay too.
  const int64_t frozen_ns = std::max(stopped_ns, std::min(late_ns, sleep.throttled_ns));
  // On average, a freeze begins halfway through the sleep.
  return frozen_ns < kMinOffCpuNs ? 0 : frozen_ns + sleep.asked_ns / 2;
}

}  // namespace gpuscope::runtime
