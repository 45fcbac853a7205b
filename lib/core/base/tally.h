// Counts, sums and percentiles of durations.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace gpuscope::base {

// Adds, saturating at INT64_MAX, which only a damaged or made-up trace can reach.
inline void Accumulate(int64_t& total, int64_t amount) {
  if (__builtin_add_overflow(total, amount, &total)) total = INT64_MAX;
}

struct Tally {
  void Add(int64_t duration_ns) {
    ++count;
    Accumulate(total_ns, duration_ns);
    max_ns = std::max(max_ns, duration_ns);
  }

  uint64_t count = 0;
  int64_t total_ns = 0;
  int64_t max_ns = 0;
};

// The key with the largest amount. A tie goes to the smallest key, whatever the order of the map.
template <class Map>
typename Map::key_type KeyOfLargest(const Map& amounts, typename Map::key_type if_empty = {}) {
  const auto largest =
      std::max_element(amounts.begin(), amounts.end(), [](const auto& a, const auto& b) {
        return a.second != b.second ? a.second < b.second : b.first < a.first;
      });
  return largest == amounts.end() ? if_empty : largest->first;
}

// By nearest rank: the smallest value with at least `percent` of all values at or below it.
// Reorders `values`.
inline std::optional<int64_t> Percentile(std::vector<int64_t>& values, size_t percent) {
  if (values.empty()) return std::nullopt;
  const auto rank = static_cast<std::ptrdiff_t>((values.size() * percent + 99) / 100);
  std::nth_element(values.begin(), values.begin() + rank - 1, values.end());
  return values[rank - 1];
}

}  // namespace gpuscope::base
