// Shares out a device's steady idle time: first among blocking calls, then to the host's pace.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "tools/analysis/context.h"

namespace gpuscope::analysis {

// Time that a call blocked while the device was busy is its thread's credit: the lead that the host
// gave up. The idle time that follows is the call's doing, as far as the credit goes.
struct AttributedIdle {
  // Give idle time in order.
  void Add(int64_t AttributedIdle::*part, int64_t from_ns, int64_t duration_ns) {
    this->*part += duration_ns;
    if (time.duration_ns == 0) time.start_ns = from_ns;
    time.duration_ns = from_ns + duration_ns - time.start_ns;
  }

  format::Interval time;  // from the first claimed nanosecond to the last
  int64_t following_ns = 0;
  int64_t own_ns = 0;  // inside the call, on an idle device
};

struct IdleAttribution {
  absl::btree_map<uint32_t, AttributedIdle> by_call;
  IdlePieces unclaimed;  // launching and host code
};

// The device is one that was ever idle.
IdleAttribution AttributeIdleTime(const AnalysisContext& context, uint32_t device);

// The sum of these costs, without those that happened only once: each that is the only one, or over
// ten times the next largest.
int64_t RecurringNs(std::vector<int64_t> costs_ns);

}  // namespace gpuscope::analysis
