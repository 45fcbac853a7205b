// What the flusher's decoders share while they turn buffers into rows.
#pragma once

#include <cstdint>
#include <vector>

#include "base/trace_clock.h"
#include "format/records.h"
#include "sources/correlation.h"

namespace gpuscope::sources {

struct Batch {
  explicit Batch(const base::ClockReading& first) : clock(first) {}

  void Clear() {
    records.Clear();
    allocating_calls.clear();
    ++generation;
  }

  format::Records records;
  std::vector<uint64_t> allocating_calls;  // in flight mode: the correlation ids of their stacks
  uint64_t generation = 1;  // numbers cached from the records hold only while this is unchanged
  base::TraceClock clock;
  CorrelationWidener correlations;
};

}  // namespace gpuscope::sources
