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
  explicit RunStatistics(const std::vector<Estimate>& runs)
      : count(static_cast<double>(runs.size())) {
    for (const Estimate& run : runs) mean_ns += run.mean_ns / count;
    for (const Estimate& run : runs) {
      squares_between += Square(run.mean_ns / mean_ns - 1);
      variance_within += run.variance_ns2 / Square(count * mean_ns);
      freedom_within += run.freedom;
      samples += run.samples;
    }
  }

  double count;
  double mean_ns = 0;
  double squares_between = 0;
  double variance_within = 0;
  size_t freedom_within = 0;
  size_t samples = 0;
};

// Welch's. A side with one sample is taken to vary as the other does.
std::optional<double> MarginWithinRuns(const RunStatistics& a, const RunStatistics& b) {
  if (a.freedom_within == 0 && b.freedom_within == 0) return std::nullopt;
  if (a.freedom_within == 0 || b.freedom_within == 0) {
    const RunStatistics& known = a.freedom_within == 0 ? b : a;
    const double shares = 1 / static_cast<double>(a.samples) + 1 / static_cast<double>(b.samples);
    return Student95(known.freedom_within) *
           std::sqrt(known.variance_within * static_cast<double>(known.samples) * shares);
  }
  const double variance = a.variance_within + b.variance_within;
  if (variance == 0) return 0;
  const double freedom =
      1 / (Square(a.variance_within / variance) / static_cast<double>(a.freedom_within) +
           Square(b.variance_within / variance) / static_cast<double>(b.freedom_within));
  return Student95(std::max(static_cast<size_t>(freedom), size_t{1})) * std::sqrt(variance);
}

// Pooled, since there are few runs.
std::optional<double> MarginBetweenRuns(const RunStatistics& a, const RunStatistics& b) {
  const double freedom = a.count + b.count - 2;
  if (freedom < 1) return std::nullopt;
  return Student95(static_cast<size_t>(freedom)) *
         std::sqrt((a.squares_between + b.squares_between) / freedom * (1 / a.count + 1 / b.count));
}

}  // namespace

// Yuen's variance, from the samples with their extremes pulled in.
Estimate EstimateTrimmedMean(const std::vector<double>& samples_ns, size_t trim,
                             std::vector<bool>& kept) {
  const size_t count = samples_ns.size();
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  absl::c_stable_sort(order, [&](size_t a, size_t b) { return samples_ns[a] < samples_ns[b]; });
  kept.assign(count, false);
  const auto left = static_cast<double>(count - 2 * trim);
  Estimate estimate{count};
  for (size_t i = trim; i < count - trim; ++i) {
    kept[order[i]] = true;
    estimate.mean_ns += samples_ns[order[i]];
  }
  estimate.mean_ns /= left;
  if (left < 2) return estimate;

  std::vector<double> pulled_in = samples_ns;
  for (double& ns : pulled_in)
    ns = std::clamp(ns, samples_ns[order[trim]], samples_ns[order[count - 1 - trim]]);
  const double centre = absl::c_accumulate(pulled_in, 0.0) / static_cast<double>(count);
  double squares = 0;
  double neighbours = 0;
  for (size_t i = 0; i < count; ++i) {
    squares += Square(pulled_in[i] - centre);
    if (i > 0) neighbours += (pulled_in[i] - centre) * (pulled_in[i - 1] - centre);
  }
  const double correlation = squares == 0 ? 0 : std::clamp(neighbours / squares, 0.0, 0.95);
  const double inflation = (1 + correlation) / (1 - correlation);
  estimate.variance_ns2 = squares / (left * (left - 1)) * inflation;
  estimate.freedom = static_cast<size_t>(std::max((left - 1) / inflation, std::min(left - 1, 2.0)));
  return estimate;
}

Ratio EstimateRatio(const std::vector<Estimate>& before, const std::vector<Estimate>& after) {
  const RunStatistics a(before);
  const RunStatistics b(after);
  Ratio ratio{a.mean_ns, b.mean_ns, b.mean_ns / a.mean_ns, std::nullopt};
  // An empty optional is less than any number.
  if (const std::optional<double> margin =
          std::max(MarginWithinRuns(a, b), MarginBetweenRuns(a, b))) {
    constexpr double kWidestMargin = 20;
    ratio.spread = std::exp(std::min(*margin, kWidestMargin));
  }
  return ratio;
}

}  // namespace gpuscope::diff
