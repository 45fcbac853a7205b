// The buckets of Prometheus's histograms. Their bounds are part of the interface: histograms can be
// summed across processes and releases only while all have the same ones.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuscope::runtime {

// Upper bounds, from 10 us to 100 s. None is over 1.5 times the one before.
inline constexpr auto kBucketBoundsNs = [] {
  constexpr std::array<int64_t, 6> kDecade = {10, 15, 22, 33, 47, 68};
  std::array<int64_t, 7 * kDecade.size() + 1> bounds_ns{};
  int64_t unit_ns = 1000;
  for (size_t i = 0; i < bounds_ns.size(); ++i) {
    if (i > 0 && i % kDecade.size() == 0) unit_ns *= 10;
    bounds_ns[i] = kDecade[i % kDecade.size()] * unit_ns;
  }
  return bounds_ns;
}();

// Not cumulative. The last counts what is above every bound.
using BucketCounts = std::array<uint64_t, kBucketBoundsNs.size() + 1>;

inline size_t BucketOf(int64_t duration_ns) {
  return std::lower_bound(kBucketBoundsNs.begin(), kBucketBoundsNs.end(), duration_ns) -
         kBucketBoundsNs.begin();
}

}  // namespace gpuscope::runtime
