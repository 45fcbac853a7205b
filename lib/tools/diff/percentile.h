// A percentile of weighted steps, with the interval that their number allows.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"

namespace gpuscope::diff {

struct PercentileEstimate {
  double ns = 0;
  double low_ns = 0, high_ns = 0;  // 95% bounds; they cannot lie beyond the steps that there are
  double steps_beyond = 0;         // how many steps' worth of evidence lies further out
};

// Each sample is a time and a weight above zero, and there is at least one. With equal weights the
// percentile is by nearest rank, as in the report.
inline PercentileEstimate EstimatePercentile(std::vector<std::pair<double, double>> samples,
                                             double percentile) {
  absl::c_sort(samples);
  double total = 0, squares = 0;
  for (auto& [ns, weight] : samples) {
    squares += weight * weight;
    weight = total += weight;
  }
  const auto at = [&](double share) {
    const auto sample = absl::c_partition_point(
        samples, [&](const auto& one) { return one.second < total * (share - 1e-9); });
    return (sample == samples.end() ? samples.back() : *sample).first;
  };
  const double steps = total * total / squares, share = percentile / 100;
  const double margin = 1.96 * std::sqrt(share * (1 - share) / steps);
  return {at(share), at(share - margin), at(share + margin + 1 / steps),
          steps * std::min(share, 1 - share) + 1e-6};
}

}  // namespace gpuscope::diff
