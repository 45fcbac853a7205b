// Charges a device's steady idle time to the blocking calls that caused it.
//
// A host that blocks while the device is busy loses its lead over the device. That time is the
// call's "credit". Later idle time in which the thread launches or runs its own code is charged to
// the call, and uses up the credit, because the lead would have hidden it.
//
// For example, a sync blocks for 3 ms on a busy device, and the host then computes for 10 ms before
// its next launch. Removing the sync would hide 3 ms of that, so the sync is charged 3 ms, and the
// other 7 ms stay unattributed.
//
// Unspent credit passes to the thread's next blocking call in the same step or, outside steps, if
// nothing was launched in between. Otherwise it expires at that call. docs/reference/findings.md
// has more examples.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "tools/analysis/context.h"

namespace gpuscope::analysis {

// The idle time charged to one call.
struct AttributedIdle {
  // Call in time order.
  void Add(int64_t AttributedIdle::*part, int64_t from_ns, int64_t duration_ns) {
    this->*part += duration_ns;
    if (time.duration_ns == 0) time.start_ns = from_ns;
    time.duration_ns = from_ns + duration_ns - time.start_ns;
  }

  format::Interval time;       // from the first charged nanosecond to the last
  int64_t after_call_ns = 0;   // after the call, covered by its credit
  int64_t during_call_ns = 0;  // during the call itself
};

struct IdleAttribution {
  absl::btree_map<uint32_t, AttributedIdle> by_call;
  IdlePieces unattributed;  // launching and host code that no credit covered
};

// `device` must be in context.idle.pieces.
IdleAttribution AttributeIdleTime(const AnalysisContext& context, uint32_t device);

// The sum of the costs, without the one-offs. The largest cost is dropped for as long as it is over
// ten times the next largest, or is the only one left. So {500, 3, 2} gives 5, while {500, 3} and
// {500} give 0.
int64_t RecurringNs(std::vector<int64_t> costs_ns);

}  // namespace gpuscope::analysis
