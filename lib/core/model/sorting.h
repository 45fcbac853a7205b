// Sorts tables whose rows are nearly in order already, as recorded rows are.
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

// Merges two sorted neighbours. Only the part in which they overlap is touched.
template <class Less>
void Merge(uint32_t* first, uint32_t* middle, uint32_t* last, Less less) {
  first = std::upper_bound(first, middle, *middle, less);
  last = std::lower_bound(middle, last, middle[-1], less);
  std::inplace_merge(first, middle, last, less);
}

// A stable merge sort that starts from the runs it finds. A row a little late does not end a run.
template <class Less>
void SortPositions(uint32_t* first, uint32_t* last, Less less) {
  constexpr std::ptrdiff_t kReach = 16;
  if (first == last) return;
  std::vector<uint32_t*> runs = {first};
  for (uint32_t* next = first + 1; next != last; ++next) {
    const uint32_t row = *next;
    if (!less(row, next[-1])) continue;
    const uint32_t* const run = runs.back();
    if (next - run > kReach && less(row, next[-kReach])) {
      runs.push_back(next);
      continue;
    }
    uint32_t* place = next;
    do {
      *place = place[-1];
    } while (--place != run && less(row, place[-1]));
    *place = row;
  }
  const size_t count = runs.size();
  runs.push_back(last);
  for (size_t width = 1; width < count; width *= 2) {
    for (size_t i = 0; i + width < count; i += 2 * width) {
      Merge(runs[i], runs[i + width], runs[std::min(i + 2 * width, count)], less);
    }
  }
}

// Puts row order[i] at i, in place, so that a large table is never held twice.
template <class Row>
void Arrange(std::vector<Row>& rows, std::vector<uint32_t>& order) {
  for (uint32_t start = 0, size = static_cast<uint32_t>(order.size()); start < size; ++start) {
    if (order[start] == start) continue;
    const Row displaced = rows[start];
    uint32_t at = start;
    for (; order[at] != start; at = std::exchange(order[at], at)) rows[at] = rows[order[at]];
    rows[at] = displaced;
    order[at] = at;
  }
}

// Calls `visit(first, last)` for each stretch of neighbouring rows of one thread.
template <class Row, class Visitor>
void ForEachStretch(const std::vector<Row>& rows, Visitor visit) {
  for (uint32_t first = 0, size = static_cast<uint32_t>(rows.size()); first < size;) {
    uint32_t last = first + 1;
    while (last < size && rows[last].thread == rows[first].thread) ++last;
    visit(std::exchange(first, last), last);
  }
}

}  // namespace sorting

// Stable.
template <class Row, class Less>
void SortRows(std::vector<Row>& rows, Less less) {
  if (absl::c_is_sorted(rows, less)) return;
  std::vector<uint32_t> order(rows.size());
  absl::c_iota(order, 0);
  sorting::SortPositions(
      order.data(), order.data() + order.size(),
      [data = rows.data(), less](uint32_t a, uint32_t b) { return less(data[a], data[b]); });
  sorting::Arrange(rows, order);
}

// By thread, then by `less`, which is given rows where they lie before any has moved. Stable.
template <class Row, class Less>
void SortRowsByThread(std::vector<Row>& rows, Less less) {
  absl::btree_map<uint32_t, uint32_t> places;  // by thread: first a count, then the next place
  sorting::ForEachStretch(
      rows, [&](uint32_t first, uint32_t last) { places[rows[first].thread] += last - first; });
  uint32_t earlier = 0;
  for (auto& [thread, place] : places) earlier += std::exchange(place, earlier);
  std::vector<uint32_t> order(rows.size());
  sorting::ForEachStretch(rows, [&](uint32_t first, uint32_t last) {
    uint32_t& place = places[rows[first].thread];
    std::iota(order.data() + place, order.data() + place + (last - first), first);
    place += last - first;
  });
  earlier = 0;
  for (const auto& [thread, end] : places) {
    sorting::SortPositions(
        order.data() + std::exchange(earlier, end), order.data() + end,
        [data = rows.data(), less](uint32_t a, uint32_t b) { return less(data[a], data[b]); });
  }
  if (places.size() == 1) return sorting::Arrange(rows, order);
  // Rows move far when threads are taken apart, and in place each move would miss the cache.
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const uint32_t row : order) sorted.push_back(rows[row]);
  rows = std::move(sorted);
}

}  // namespace gpuscope::model
