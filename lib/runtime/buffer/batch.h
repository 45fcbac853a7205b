// What the flusher's decoders share while they turn buffers into rows.
#pragma once

#include <cstdint>
#include <vector>

#include "core/format/records.h"
#include "runtime/buffer/correlation.h"
#include "runtime/buffer/trace_clock.h"

namespace gpuscope::runtime {

struct Batch {
  explicit Batch(const ClockReading& first) : clock(first) {}

  void Clear() {
    records.Clear();
    allocating_calls.clear();
    ++generation;
  }

  format::Records records;
  std::vector<uint64_t> allocating_calls;  // in flight mode: the correlation ids of their stacks
  uint64_t generation = 1;  // numbers cached from the records hold only while this is unchanged
  TraceClock clock;
  CorrelationWidener correlations;
};

}  // namespace gpuscope::runtime
