// The statistics of the overhead measurement: means over a few rounds, with 95% confidence
// intervals.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "tools/diff/student_t.h"

namespace gpuscope::doctor {

// The 95% interval is mean ± margin.
struct Estimate {
  double mean = 0;
  double margin = 0;
};

// Uses Student's t, and assumes independent samples. With one sample, the margin is NaN.
inline Estimate EstimateMean(const std::vector<double>& samples) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  if (samples.size() < 2) return {mean, std::nan("")};
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  return {mean, diff::Student95(samples.size() - 1) * std::sqrt(squares / (count - 1) / count)};
}

// One round is three runs: with the library off, on, and off again. Comparing with the mean of the
// two off runs cancels a steady drift.
struct Round {
  double before_ns = 0;
  double on_ns = 0;
  double after_ns = 0;
};

struct Cost {
  double off_ns = 0;
  Estimate added_ns;
  Estimate added_percent;
};

inline Cost EstimateCost(const std::vector<Round>& rounds) {
  std::vector<double> off_ns, added_ns, added_percent;
  for (const Round& round : rounds) {
    off_ns.push_back((round.before_ns + round.after_ns) / 2);
    added_ns.push_back(round.on_ns - off_ns.back());
    added_percent.push_back(100 * added_ns.back() / off_ns.back());
  }
  return {EstimateMean(off_ns).mean, EstimateMean(added_ns), EstimateMean(added_percent)};
}

// How much slower the mode of `rounds` is than that of `baseline`, in percent. Rounds are paired by
// position, and each is taken relative to its own off runs. Unpaired rounds are left out.
inline Estimate EstimatePercentOver(const std::vector<Round>& rounds,
                                    const std::vector<Round>& baseline) {
  const auto slowdown = [](const Round& round) {
    return 2 * round.on_ns / (round.before_ns + round.after_ns);
  };
  std::vector<double> percent(std::min(rounds.size(), baseline.size()));
  for (size_t i = 0; i < percent.size(); ++i)
    percent[i] = 100 * (slowdown(rounds[i]) / slowdown(baseline[i]) - 1);
  return EstimateMean(percent);
}

}  // namespace gpuscope::doctor
