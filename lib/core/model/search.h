// A binary search that is fast when each answer lies just after the previous one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace gpuscope::model {

// The position of the first row that is not `is_before`. The cost depends on how far that lies
// after `hint`, not on the size of the table; any hint gives the right answer.
template <class Row, class IsBefore>
size_t PartitionPointFrom(const std::vector<Row>& rows, size_t hint, IsBefore is_before) {
  size_t first = std::min(hint, rows.size());
  size_t last = first;
  if (first > 0 && !is_before(rows[first - 1])) {
    first = 0;
  } else {
    for (size_t stride = 1; last < rows.size() && is_before(rows[last]); stride *= 2) {
      first = last + 1;
      last = std::min(last + stride, rows.size());
    }
  }
  return std::partition_point(rows.data() + first, rows.data() + last, is_before) - rows.data();
}

}  // namespace gpuscope::model
