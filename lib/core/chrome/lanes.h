// Spreads overlapping slices over several lanes, since viewers drop or misdraw slices that partly
// overlap on one track.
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

  // Returns the first lane that has room; slices nest only in lane 0. Give slices in order of
  // start, the longer first.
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
