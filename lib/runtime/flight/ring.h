// The flight recorder's ring: the most recent batches, encoded and kept in memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/format/encoder.h"
#include "runtime/buffer/watermarks.h"
#include "runtime/capture/budget.h"
#include "runtime/flight/earlier_allocations.h"

namespace gpuscope::runtime {

// One batch. It never changes, so the thread that writes a snapshot can share it.
struct Segment {
  uint64_t number;    // counts from 0
  int64_t latest_ns;  // no row is later
  Watermarks watermarks;
  std::string rows;
  std::string memory_rows;  // a copy of the rows for EarlierAllocations; empty if none

  size_t MemoryBytes() const { return 4 * sizeof *this + rows.size() + memory_rows.size(); }
  void AddMemoryRowsTo(EarlierAllocations& earlier, int64_t before_ns) const;
};
using Segments = std::deque<std::shared_ptr<const Segment>>;

absl::StatusOr<format::Records> Unpack(const std::string& rows);

// For the flusher. It must outlive its segments.
class Ring {
 public:
  explicit Ring(const Budget& budget)
      : budget_bytes_(budget.ring_bytes), earlier_(budget.earlier_allocation_bytes) {}

  // Drops the oldest segments if memory requires it. `batch` is left as it was.
  void Add(format::Records& batch, absl::Span<const uint64_t> allocating_calls, int64_t latest_ns,
           const Watermarks& watermarks);
  void DropBefore(int64_t time_ns);
  // Takes effect at the next Add.
  void SetBudget(size_t bytes) { budget_bytes_ = bytes; }

  // Whether the segments from `time_ns` on fill most of the ring.
  bool WillSoonDrop(int64_t time_ns) const;
  // Nothing from this time on has been dropped.
  int64_t complete_from_ns() const { return complete_from_ns_; }
  const Segments& segments() const { return segments_; }
  // The allocations that are still live among the dropped segments.
  const EarlierAllocations& earlier() const { return earlier_; }
  // One frame of the file format.
  absl::StatusOr<std::string> Pack(format::Records& records, const pb::State& state = {});

 private:
  void DropOldest();
  // The last quarter of the budget lets recording go on while a snapshot that waits for a stalled
  // disk holds a whole ring of segments.
  size_t max_own_bytes() const { return budget_bytes_ / 4 * 3; }

  size_t budget_bytes_;
  uint64_t added_ = 0;
  size_t own_bytes_ = 0;
  std::atomic<size_t> all_bytes_{0};  // with the dropped segments that a snapshot still holds
  Segments segments_;
  int64_t complete_from_ns_ = 0;
  EarlierAllocations earlier_;
  format::Encoder encoder_;
  format::Chunk chunk_;
};

}  // namespace gpuscope::runtime
