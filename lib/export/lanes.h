// Spreads slices over as many lanes as it takes for none to overlap wrongly: viewers drop or
// misdraw slices that partly overlap on one track.
#pragma once

#include <cstdint>
#include <vector>

#include "format/records.h"

namespace gpuscope::exporter {

class Lanes {
 public:
  enum Nesting { kFlat, kNested };
  explicit Lanes(Nesting nesting) : nesting_(nesting) {}

  // The first lane that has room. Give slices in order of start, longer first.
  size_t Place(const format::Interval& slice) {
    size_t lane = 0;
    for (; lane < open_ends_.size(); ++lane) {
      std::vector<int64_t>& ends = open_ends_[lane];
      while (!ends.empty() && ends.back() <= slice.start_ns) ends.pop_back();
      if (ends.empty() || (nesting_ == kNested && slice.end_ns() <= ends.back())) break;
    }
    if (lane == open_ends_.size()) open_ends_.emplace_back();
    open_ends_[lane].push_back(slice.end_ns());
    return lane;
  }

 private:
  const Nesting nesting_;
  std::vector<std::vector<int64_t>> open_ends_;  // by lane, outermost first
};

}  // namespace gpuscope::exporter
