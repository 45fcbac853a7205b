// Looks up values by the range of addresses that they cover.
#pragma once

#include <cstdint>
#include <iterator>
#include <vector>

#include "absl/algorithm/container.h"

namespace gpuscope::symbols {

// Ranges may repeat, but do not nest.
template <class Value>
class RangeIndex {
 public:
  void Add(uint64_t begin, uint64_t end, const Value& value) {
    // The linker leaves the code that it discards at address 0 or 1.
    if (begin <= 1 || end <= begin) return;
    ranges_.push_back({begin, end, value});
    sorted_ = false;
  }

  // Null if no range covers `address`.
  Value* Find(uint64_t address) {
    if (!sorted_) {
      absl::c_stable_sort(ranges_, [](const auto& a, const auto& b) { return a.begin < b.begin; });
      sorted_ = true;
    }
    const auto after = absl::c_partition_point(
        ranges_, [&](const Range& range) { return range.begin <= address; });
    if (after == ranges_.begin() || address >= std::prev(after)->end) return nullptr;
    return &std::prev(after)->value;
  }

 private:
  struct Range {
    uint64_t begin;
    uint64_t end;
    Value value;
  };

  std::vector<Range> ranges_;
  bool sorted_ = true;
};

}  // namespace gpuscope::symbols
