// Finds the value that most of a list have.
#pragma once

#include <cstddef>

namespace gpuscope::analysis {

template <class Value>
struct Majority {
  // Whether it is the value of at least 80% of `size` items.
  bool IsUsual(size_t size) const { return count > 0 && count * 5 >= size * 4; }

  Value value = {};
  size_t count = 0;
};

// Boyer and Moore's vote over `value_of(0)` to `value_of(size - 1)`. If no value has a majority,
// the result is just one of the values, with its count.
template <class ValueOf>
auto FindMajority(size_t size, ValueOf value_of) {
  Majority<decltype(value_of(size))> majority;
  for (size_t i = 0, lead = 0; i < size; ++i) {
    if (lead == 0) majority.value = value_of(i);
    lead = value_of(i) == majority.value ? lead + 1 : lead - 1;
  }
  for (size_t i = 0; i < size; ++i) majority.count += value_of(i) == majority.value ? 1 : 0;
  return majority;
}

}  // namespace gpuscope::analysis
