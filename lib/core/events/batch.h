// A batch: the rows that the flusher has decoded since it last wrote, and the state that its
// decoders share.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/events/correlation.h"
#include "core/events/trace_clock.h"
#include "core/format/records.h"

namespace gpuscope::events {

struct Batch {
  explicit Batch(TraceClock first) : clock(std::move(first)) {}

  void Clear() {
    records.Clear();
    allocating_calls.clear();
    still_running.clear();
    ++generation;
  }

  format::Records records;
  // Correlation ids of the allocating calls that have a stack; flight mode only.
  std::vector<uint64_t> allocating_calls;
  // Correlation ids of the work that a forced flush showed to be running.
  std::vector<uint64_t> still_running;
  uint64_t generation = 1;  // changes on Clear, which invalidates the ids cached from `records`
  TraceClock clock;
  CorrelationWidener correlations;
};

}  // namespace gpuscope::events
