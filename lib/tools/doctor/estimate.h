// The mean of a few measurements, and how far to trust it.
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

// Student's t, for independent samples. One alone has no margin, which is then NaN.
inline Estimate EstimateMean(const std::vector<double>& samples) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  if (samples.size() < 2) return {mean, std::nan("")};
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  return {mean, diff::Student95(samples.size() - 1) * std::sqrt(squares / (count - 1) / count)};
}

// One off/on/off round. The two off runs cancel a steady drift.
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

// How much slower one mode is than another, in percent. Rounds are paired, and each run counts
// relative to its own off runs. Rounds that only one of the two reached are left out.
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
