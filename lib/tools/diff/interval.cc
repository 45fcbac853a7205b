#include "tools/diff/interval.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/algorithm/container.h"
#include "tools/diff/student_t.h"

namespace gpuscope::diff {
namespace {

double Square(double value) { return value * value; }

// Variances are relative to the square of the mean.
struct RunStatistics {
  explicit RunStatistics(const std::vector<TimeEstimate>& runs)
      : count(static_cast<double>(runs.size())) {
    for (const TimeEstimate& run : runs) mean_ns += run.mean_ns / count;
    for (const TimeEstimate& run : runs) {
      squares_between += Square(run.mean_ns / mean_ns - 1);
      variance_within += run.variance_ns2 / Square(count * mean_ns);
      degrees_of_freedom_within += run.degrees_of_freedom;
      samples += run.samples;
    }
  }

  double count;
  double mean_ns = 0;
  double squares_between = 0;
  double variance_within = 0;
  size_t degrees_of_freedom_within = 0;
  size_t samples = 0;
};

// The 95% margin from the variation of units within runs, by Welch's method. If one side's variance
// is unknown, as with one sample, it is assumed to vary as the other side does.
std::optional<double> MarginWithinRuns(const RunStatistics& a, const RunStatistics& b) {
  if (a.degrees_of_freedom_within == 0 && b.degrees_of_freedom_within == 0) return std::nullopt;
  if (a.degrees_of_freedom_within == 0 || b.degrees_of_freedom_within == 0) {
    const RunStatistics& known = a.degrees_of_freedom_within == 0 ? b : a;
    const double shares = 1 / static_cast<double>(a.samples) + 1 / static_cast<double>(b.samples);
    return Student95(known.degrees_of_freedom_within) *
           std::sqrt(known.variance_within * static_cast<double>(known.samples) * shares);
  }
  const double variance = a.variance_within + b.variance_within;
  if (variance == 0) return 0;
  const double degrees_of_freedom =
      1 / (Square(a.variance_within / variance) / static_cast<double>(a.degrees_of_freedom_within) +
           Square(b.variance_within / variance) / static_cast<double>(b.degrees_of_freedom_within));
  return Student95(std::max(static_cast<size_t>(degrees_of_freedom), size_t{1})) *
         std::sqrt(variance);
}

// The 95% margin from the variation between runs. The variance is pooled, since there are few runs.
std::optional<double> MarginBetweenRuns(const RunStatistics& a, const RunStatistics& b) {
  const double degrees_of_freedom = a.count + b.count - 2;
  if (degrees_of_freedom < 1) return std::nullopt;
  return Student95(static_cast<size_t>(degrees_of_freedom)) *
         std::sqrt((a.squares_between + b.squares_between) / degrees_of_freedom *
                   (1 / a.count + 1 / b.count));
}

}  // namespace

// Uses Yuen's variance, which comes from the winsorized samples: the trimmed ones are replaced by
// the nearest value that was kept.
TimeEstimate EstimateTrimmedMean(const std::vector<double>& samples_ns, size_t trim,
                                 std::vector<bool>& kept) {
  const size_t count = samples_ns.size();
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  absl::c_stable_sort(order, [&](size_t a, size_t b) { return samples_ns[a] < samples_ns[b]; });
  kept.assign(count, false);
  const auto kept_count = static_cast<double>(count - 2 * trim);
  TimeEstimate estimate{count};
  for (size_t i = trim; i < count - trim; ++i) {
    kept[order[i]] = true;
    estimate.mean_ns += samples_ns[order[i]];
  }
  estimate.mean_ns /= kept_count;
  if (kept_count < 2) return estimate;

  std::vector<double> winsorized = samples_ns;
  for (double& ns : winsorized)
    ns = std::clamp(ns, samples_ns[order[trim]], samples_ns[order[count - 1 - trim]]);
  const double centre = absl::c_accumulate(winsorized, 0.0) / static_cast<double>(count);
  double squares = 0;
  double lag_products = 0;
  for (size_t i = 0; i < count; ++i) {
    squares += Square(winsorized[i] - centre);
    if (i > 0) lag_products += (winsorized[i] - centre) * (winsorized[i - 1] - centre);
  }
  const double autocorrelation = squares == 0 ? 0 : std::clamp(lag_products / squares, 0.0, 0.95);
  const double inflation = (1 + autocorrelation) / (1 - autocorrelation);
  estimate.variance_ns2 = squares / (kept_count * (kept_count - 1)) * inflation;
  estimate.degrees_of_freedom =
      static_cast<size_t>(std::max((kept_count - 1) / inflation, std::min(kept_count - 1, 2.0)));
  return estimate;
}

Ratio EstimateRatio(const std::vector<TimeEstimate>& before,
                    const std::vector<TimeEstimate>& after) {
  const RunStatistics a(before);
  const RunStatistics b(after);
  Ratio ratio{a.mean_ns, b.mean_ns, b.mean_ns / a.mean_ns, std::nullopt};
  // Takes the wider margin. An empty optional compares less than any number.
  if (const std::optional<double> margin =
          std::max(MarginWithinRuns(a, b), MarginBetweenRuns(a, b))) {
    constexpr double kMaxMargin = 20;
    ratio.spread = std::exp(std::min(*margin, kMaxMargin));
  }
  return ratio;
}

}  // namespace gpuscope::diff
