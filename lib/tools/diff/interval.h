// The ratio of two times, and how far to trust it.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace gpuscope::diff {

// The time of a unit of work in one run.
struct Estimate {
  size_t samples = 0;
  double mean_ns = 0;
  double variance_ns2 = 0;  // of the mean
  size_t freedom = 0;       // of that variance; 0 if it is unknown
};

// Leaves out the `trim` largest and the `trim` smallest, and says which it `kept`. Samples are in
// the order in which they were taken: those that drift together count as fewer.
Estimate EstimateTrimmedMean(const std::vector<double>& samples_ns, size_t trim,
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

// From each side's runs, whose times are all above zero.
Ratio EstimateRatio(const std::vector<Estimate>& before, const std::vector<Estimate>& after);

}  // namespace gpuscope::diff
