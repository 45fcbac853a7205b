// The allocations that are still live, among memory events that a snapshot no longer reaches.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/format/records.h"

namespace gpuscope::runtime {

class EarlierAllocations {
 public:
  explicit EarlierAllocations(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  EarlierAllocations Copy() const;

  // Takes the memory events and call stacks from before `before_ns`. They may come in any order,
  // but none from before `settled_ns` comes in a later call.
  void Add(const format::Records& records, int64_t before_ns, int64_t settled_ns);

  // The events and stacks that restate what is live. Nothing may be added afterwards.
  const format::Records& Finish();

  // Allocations given up for want of room. They are the smallest.
  uint64_t forgotten() const { return forgotten_; }

 private:
  void Compact(int64_t settled_ns);

  size_t budget_bytes_;
  format::Records log_;
  uint64_t forgotten_ = 0;
};

}  // namespace gpuscope::runtime
