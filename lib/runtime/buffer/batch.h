// A batch: the rows that the flusher has decoded since it last wrote, and the state that its
// decoders share.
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
  // Correlation ids of the allocating calls that have a stack; flight mode only.
  std::vector<uint64_t> allocating_calls;
  uint64_t generation = 1;  // changes on Clear, which invalidates the ids cached from `records`
  TraceClock clock;
  CorrelationWidener correlations;
};

}  // namespace gpuscope::runtime
