// The statistics of a comparison: means, and the ratio of two times with its 95% confidence
// interval.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/types/span.h"

namespace gpuscope::diff {

// The mean time of a unit of work in one run.
struct TimeEstimate {
  size_t samples = 0;
  double mean_ns = 0;
  double variance_ns2 = 0;        // of the mean
  size_t degrees_of_freedom = 0;  // of that variance; 0 if it is unknown
};

// `values` is not empty.
double MeanOf(absl::Span<const double> values);

// The plain mean of at least one sample. The samples must be in time order: drift widens the
// variance, and slow samples that come at a fixed period are part of the program, and no noise.
TimeEstimate EstimateMean(const std::vector<double>& samples_ns);

// The same without the `trim` largest and the `trim` smallest samples. Sets `kept[i]` if sample i
// was used.
TimeEstimate EstimateTrimmedMean(const std::vector<double>& samples_ns, size_t trim,
                                 std::vector<bool>& kept);

// The 95% margin of the ratio's logarithm if each step after did the same work as the step at its
// place before, counted from the end. Whatever varies alike on both sides is then no noise.
std::optional<double> PairedMargin(const std::vector<double>& before_ns,
                                   const std::vector<double>& after_ns);

struct Ratio {
  double before_ns = 0;
  double after_ns = 0;
  double value = 1;  // after / before
  // The 95% interval is value / spread to value * spread. Empty with one sample on each side.
  std::optional<double> spread;
  std::optional<double> spread_above = {};  // replaces it for the upper end, if that differs

  double low() const { return value / spread.value_or(1); }
  double high() const { return value * spread_above.value_or(spread.value_or(1)); }
};

// Takes one estimate for each run. All their means must be above zero. `paired_margin`
// replaces the margin from within the runs if it is clearly narrower.
Ratio EstimateRatio(const std::vector<TimeEstimate>& before, const std::vector<TimeEstimate>& after,
                    std::optional<double> paired_margin);

}  // namespace gpuscope::diff
