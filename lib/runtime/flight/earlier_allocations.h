// Remembers the allocations that are older than a snapshot's start and still live, so that the
// snapshot can show them.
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
  // but no later call brings one from before `settled_ns`.
  void Add(const format::Records& records, int64_t before_ns, int64_t settled_ns);

  // The events and stacks that restate what is live. Nothing may be added afterwards.
  const format::Records& Finish();

  // How many allocations were dropped to stay within the budget. The smallest go first.
  uint64_t forgotten() const { return forgotten_; }

 private:
  void Compact(int64_t settled_ns);

  size_t budget_bytes_;
  format::Records log_;
  uint64_t forgotten_ = 0;
};

}  // namespace gpuscope::runtime
