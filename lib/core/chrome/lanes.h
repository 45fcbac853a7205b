// Spreads slices over as many lanes as it takes for none to overlap wrongly: viewers drop or
// misdraw slices that partly overlap on one track.
#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "core/format/records.h"

namespace gpuscope::chrome {

class Lanes {
 public:
  enum Nesting { kFlat, kNested };
  explicit Lanes(Nesting nesting) : nesting_(nesting) {}

  // The first lane that has room; only lane 0 nests. Give slices in order of start, longer first.
  size_t Place(const format::Interval& slice) {
    while (!open_ends_.empty() && open_ends_.back() <= slice.start_ns) open_ends_.pop_back();
    if (open_ends_.empty() || (nesting_ == kNested && slice.end_ns() <= open_ends_.back())) {
      open_ends_.push_back(slice.end_ns());
      return 0;
    }
    for (; !busy_.empty() && busy_.top().first <= slice.start_ns; busy_.pop()) {
      free_.push(busy_.top().second);
    }
    if (free_.empty()) free_.push(busy_.size() + 1);
    const size_t lane = free_.top();
    free_.pop();
    busy_.emplace(slice.end_ns(), lane);
    return lane;
  }

 private:
  template <class T>
  using SmallestFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

  const Nesting nesting_;
  std::vector<int64_t> open_ends_;                  // of lane 0, outermost first
  SmallestFirst<std::pair<int64_t, size_t>> busy_;  // the other lanes, by when they come free
  SmallestFirst<size_t> free_;
};

}  // namespace gpuscope::chrome
