// Sorts large tables, most of which are in order already. It sorts the rows' positions and then
// moves each row once, because std::stable_sort on the rows would need room for half of them again.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"

namespace gpuscope::model {
namespace sorting {

template <class Less>
void SortPositions(uint32_t* first, uint32_t* last, Less less) {
  if (!std::is_sorted(first, last, less)) std::stable_sort(first, last, less);
}

// Moves row order[i] to position i, in place. It consumes `order`.
template <class Row>
void Permute(std::vector<Row>& rows, std::vector<uint32_t>& order) {
  for (uint32_t start = 0, size = static_cast<uint32_t>(order.size()); start < size; ++start) {
    if (order[start] == start) continue;
    const Row displaced = rows[start];
    uint32_t at = start;
    for (; order[at] != start; at = std::exchange(order[at], at)) rows[at] = rows[order[at]];
    rows[at] = displaced;
    order[at] = at;
  }
}

// Calls `visit(first, last)` for each run of neighbouring rows of one thread.
template <class Row, class Visitor>
void ForEachThreadRun(const std::vector<Row>& rows, Visitor visit) {
  for (uint32_t first = 0, size = static_cast<uint32_t>(rows.size()); first < size;) {
    uint32_t last = first + 1;
    while (last < size && rows[last].thread == rows[first].thread) ++last;
    visit(std::exchange(first, last), last);
  }
}

}  // namespace sorting

// The sort is stable.
template <class Row, class Less>
void SortRows(std::vector<Row>& rows, Less less) {
  if (absl::c_is_sorted(rows, less)) return;
  std::vector<uint32_t> order(rows.size());
  absl::c_iota(order, 0);
  sorting::SortPositions(
      order.data(), order.data() + order.size(),
      [data = rows.data(), less](uint32_t a, uint32_t b) { return less(data[a], data[b]); });
  sorting::Permute(rows, order);
}

// Sorts stably by thread, then by `less`. No row moves until all are compared, so `less` may break
// a tie by the rows' addresses.
template <class Row, class Less>
void SortRowsByThread(std::vector<Row>& rows, Less less) {
  absl::btree_map<uint32_t, uint32_t> slots;  // by thread: first a count, then the next position
  sorting::ForEachThreadRun(
      rows, [&](uint32_t first, uint32_t last) { slots[rows[first].thread] += last - first; });
  uint32_t earlier = 0;
  for (auto& [thread, slot] : slots) earlier += std::exchange(slot, earlier);
  std::vector<uint32_t> order(rows.size());
  sorting::ForEachThreadRun(rows, [&](uint32_t first, uint32_t last) {
    uint32_t& slot = slots[rows[first].thread];
    std::iota(order.data() + slot, order.data() + slot + (last - first), first);
    slot += last - first;
  });
  earlier = 0;
  for (const auto& [thread, end] : slots) {
    sorting::SortPositions(
        order.data() + std::exchange(earlier, end), order.data() + end,
        [data = rows.data(), less](uint32_t a, uint32_t b) { return less(data[a], data[b]); });
  }
  if (slots.size() == 1) return sorting::Permute(rows, order);
  // Rows move far when threads are taken apart, and in place each move would miss the cache.
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const uint32_t row : order) sorted.push_back(rows[row]);
  rows = std::move(sorted);
}

}  // namespace gpuscope::model
