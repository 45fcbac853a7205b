#include "tools/diff/interval.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"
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

// A period is looked for among this many samples, and must fit into them three times.
constexpr size_t kMaxPeriodSamples = 3072;

// Half the mean square difference of samples that lie `lag` apart. That is their variance, unless
// they repeat with that period.
double VarianceAtLag(absl::Span<const double> samples_ns, size_t lag) {
  double squares = 0;
  for (size_t i = lag; i < samples_ns.size(); ++i)
    squares += Square(samples_ns[i] - samples_ns[i - lag]);
  return squares / 2 / static_cast<double>(samples_ns.size() - lag);
}

// The shortest period that explains nine tenths of the differences between neighbours, or 0.
size_t FindPeriod(absl::Span<const double> samples_ns) {
  samples_ns = samples_ns.subspan(0, kMaxPeriodSamples);
  if (samples_ns.size() < 6) return 0;
  const double limit_ns2 = VarianceAtLag(samples_ns, 1) / 10;
  for (size_t period = 2; period <= samples_ns.size() / 3; ++period) {
    if (VarianceAtLag(samples_ns, period) < limit_ns2) return period;
  }
  return 0;
}

struct Variance {
  double ns2 = 0;
  size_t degrees_of_freedom = 0;
};

// The variance of the mean, from the means of batches of `batch_size` neighbouring samples.
Variance VarianceFromBatches(absl::Span<const double> samples_ns, size_t batch_size) {
  const size_t batches = samples_ns.size() / batch_size;
  if (batches < 2) return {};
  const double mean_ns = MeanOf(samples_ns.first(batches * batch_size));
  double squares = 0;
  for (size_t i = 0; i < batches; ++i)
    squares += Square(MeanOf(samples_ns.subspan(i * batch_size, batch_size)) - mean_ns);
  return {squares / static_cast<double>(batches * (batches - 1)), batches - 1};
}

// Samples are independent, unless they repeat with a period or drift. Whole periods vary only by
// noise, and the part of a period at the end adds an error. Drift shows as long batches that vary
// over twice as much as their samples explain.
Variance VarianceOfMean(absl::Span<const double> samples_ns) {
  constexpr size_t kDriftBatches = 6;
  const size_t period = std::max(FindPeriod(samples_ns), size_t{1});
  const size_t periods = samples_ns.size() / period;
  Variance variance = VarianceFromBatches(samples_ns, period);
  if (periods >= 2 * kDriftBatches) {
    const Variance drift = VarianceFromBatches(samples_ns, periods / kDriftBatches * period);
    if (drift.ns2 > 2 * variance.ns2) variance = drift;
  }
  variance.ns2 += Square((MeanOf(samples_ns.first(periods * period)) - MeanOf(samples_ns)) / 2);
  return variance;
}

}  // namespace

double MeanOf(absl::Span<const double> values) {
  return absl::c_accumulate(values, 0.0) / static_cast<double>(values.size());
}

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
  const double yuen_factor =
      static_cast<double>(count * (count - 1)) / (kept_count * (kept_count - 1));
  const Variance variance = VarianceOfMean(winsorized);
  estimate.variance_ns2 = variance.ns2 * yuen_factor;
  estimate.degrees_of_freedom = std::min(variance.degrees_of_freedom, count - 2 * trim - 1);
  return estimate;
}

TimeEstimate EstimateMean(const std::vector<double>& samples_ns) {
  const Variance variance = VarianceOfMean(samples_ns);
  return {samples_ns.size(), MeanOf(samples_ns), variance.ns2, variance.degrees_of_freedom};
}

std::optional<double> PairedMargin(const std::vector<double>& before_ns,
                                   const std::vector<double>& after_ns) {
  const size_t count = std::min(before_ns.size(), after_ns.size());
  if (count < 3) return std::nullopt;
  const auto before = absl::MakeConstSpan(before_ns).last(count);
  const auto after = absl::MakeConstSpan(after_ns).last(count);
  const double before_mean_ns = MeanOf(before), after_mean_ns = MeanOf(after);
  if (before_mean_ns <= 0 || after_mean_ns <= 0) return std::nullopt;
  std::vector<double> differences;
  differences.reserve(count);
  for (size_t i = 0; i < count; ++i)
    differences.push_back(after[i] / after_mean_ns - before[i] / before_mean_ns);
  const TimeEstimate estimate = EstimateMean(differences);
  // The steps that have no partner move the ratio by a known amount.
  const double unpaired =
      std::log(MeanOf(after_ns) / after_mean_ns * before_mean_ns / MeanOf(before_ns));
  return Student95(estimate.degrees_of_freedom) * std::sqrt(estimate.variance_ns2) +
         std::abs(unpaired);
}

Ratio EstimateRatio(const std::vector<TimeEstimate>& before, const std::vector<TimeEstimate>& after,
                    std::optional<double> paired_margin) {
  const RunStatistics a(before);
  const RunStatistics b(after);
  Ratio ratio{a.mean_ns, b.mean_ns, b.mean_ns / a.mean_ns, std::nullopt};
  std::optional<double> within = MarginWithinRuns(a, b);
  // Taking the narrower of two equal margins every time would make the interval too narrow.
  if (within && paired_margin && *paired_margin < *within * 2 / 3) within = paired_margin;
  // Takes the wider margin. An empty optional compares less than any number.
  if (const std::optional<double> margin = std::max(within, MarginBetweenRuns(a, b))) {
    constexpr double kMaxMargin = 20;
    ratio.spread = std::exp(std::min(*margin, kMaxMargin));
  }
  return ratio;
}

}  // namespace gpuscope::diff
