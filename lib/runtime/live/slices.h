// Divides time into slices, so that a window can slide in steps of a tenth of its length.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace gpuscope::runtime {

// Ten whole slices, and the one that is filling.
inline constexpr int64_t kSlices = 11;

inline int64_t SliceNs(int64_t window_ns) {
  return std::max<int64_t>(window_ns / (kSlices - 1), 1);
}

// A value for each of the latest slices. A slice's number is its start over its length.
template <class Value>
class Slices {
 public:
  // Null if a later slice has taken its place.
  Value* Find(int64_t slice) {
    Entry& entry = entries_[slice % kSlices];
    if (entry.slice < slice) entry = {slice, {}};
    return entry.slice == slice ? &entry.value : nullptr;
  }

  // Forgets all but the window that ends in slice `last`, and visits what is left.
  template <class Visitor>
  void ForWindow(int64_t last, Visitor visit) {
    for (Entry& entry : entries_) {
      if (entry.slice <= last - kSlices) entry = {};
      if (entry.slice >= 0) visit(entry.value);
    }
  }

 private:
  struct Entry {
    int64_t slice = -1;
    Value value{};
  };
  std::array<Entry, kSlices> entries_;
};

// A sum that is kept both since the start and over the window.
class SlidingSum {
 public:
  void Add(int64_t slice, uint64_t amount) {
    total_ += amount;
    if (uint64_t* const sum = slices_.Find(slice)) *sum += amount;
  }

  uint64_t total() const { return total_; }
  uint64_t InWindow(int64_t last_slice) {
    uint64_t sum = 0;
    slices_.ForWindow(last_slice, [&](uint64_t amount) { sum += amount; });
    return sum;
  }

 private:
  uint64_t total_ = 0;
  Slices<uint64_t> slices_;
};

}  // namespace gpuscope::runtime
