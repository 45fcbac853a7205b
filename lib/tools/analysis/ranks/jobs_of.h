// Groups GPUs or processes into jobs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace gpuscope::analysis {

// `links` holds the pairs that share collectives. Returns, for each of the `count`, the lowest
// index in its job.
inline std::vector<size_t> JobsOf(size_t count,
                                  const std::vector<std::pair<size_t, size_t>>& links) {
  std::vector<size_t> first(count);
  std::iota(first.begin(), first.end(), 0);
  const auto root = [&](size_t index) {
    while (first[index] != index) index = first[index] = first[first[index]];
    return index;
  };
  for (const auto& [a, b] : links) {
    const auto [low, high] = std::minmax({root(a), root(b)});
    first[high] = low;
  }
  for (size_t index = 0; index < count; ++index) first[index] = root(index);
  return first;
}

}  // namespace gpuscope::analysis
