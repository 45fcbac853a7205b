// The statistics of a comparison: trimmed means, and the ratio of two times with its 95% confidence
// interval.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace gpuscope::diff {

// The mean time of a unit of work in one run.
struct TimeEstimate {
  size_t samples = 0;
  double mean_ns = 0;
  double variance_ns2 = 0;        // of the mean
  size_t degrees_of_freedom = 0;  // of that variance; 0 if it is unknown
};

// The mean without the `trim` largest and the `trim` smallest samples. Sets `kept[i]` if sample i
// was used. The samples must be in time order, because the variance grows if neighbours are
// correlated, as when the times drift.
TimeEstimate EstimateTrimmedMean(const std::vector<double>& samples_ns, size_t trim,
                                 std::vector<bool>& kept);

struct Ratio {
  double before_ns = 0;
  double after_ns = 0;
  double value = 1;  // after / before
  // The 95% interval is value / spread to value * spread. Empty with one sample on each side.
  std::optional<double> spread;

  double low() const { return value / spread.value_or(1); }
  double high() const { return value * spread.value_or(1); }
};

// Takes one estimate for each run. All their means must be above zero.
Ratio EstimateRatio(const std::vector<TimeEstimate>& before,
                    const std::vector<TimeEstimate>& after);

}  // namespace gpuscope::diff
