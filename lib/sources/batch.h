// What the flusher's decoders share while they turn buffers into rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/loss.h"
#include "base/trace_clock.h"
#include "format/records.h"
#include "sources/correlation.h"

namespace gpuscope::sources {

struct Batch {
  explicit Batch(const base::ClockReading& first) : clock(first) {}

  void AddLoss(base::Loss loss, uint64_t count, int64_t from_ns, int64_t to_ns) {
    if (count == 0) return;
    format::Loss& row = records.losses.emplace_back();
    row.start_ns = from_ns;
    row.duration_ns = std::max(to_ns - from_ns, int64_t{0});
    row.count = count;
    row.reason = records.strings.Intern(base::LossName(loss));
  }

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
