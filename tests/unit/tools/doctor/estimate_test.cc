// Tests the means and confidence intervals of the doctor's overhead measurement.
#include "tools/doctor/estimate.h"

#include <gtest/gtest.h>

#include <random>

namespace gpuscope::doctor {
namespace {

TEST(DoctorEstimate, MatchesStudentsTable) {
  EXPECT_DOUBLE_EQ(EstimateMean({1, 3}).mean, 2);
  EXPECT_NEAR(EstimateMean({1, 3}).margin, 12.706, 0.001);
  // Half of them at -1 and half at 1 have a standard error of 1 / sqrt(count - 1).
  for (const auto& [count, quantile] : {std::pair(12, 2.201), {20, 2.093}, {100, 1.984}}) {
    std::vector<double> samples(count, 1);
    std::fill_n(samples.begin(), count / 2, -1);
    EXPECT_NEAR(EstimateMean(samples).margin * std::sqrt(count - 1), quantile, 0.001);
  }
}

TEST(DoctorEstimate, ASteadyDriftCostsNothing) {
  const Cost cost = EstimateCost({{100, 121, 120}, {180, 209, 200}});
  EXPECT_DOUBLE_EQ(cost.off_ns, 150);
  EXPECT_DOUBLE_EQ(cost.added_ns.mean, 15);
  EXPECT_DOUBLE_EQ(cost.added_percent.mean, 10);
  EXPECT_NEAR(cost.added_percent.margin, 0, 1e-9);
}

TEST(DoctorEstimate, TheCostOverTheBareClientIgnoresADriftBetweenTheirRuns) {
  const Estimate over =
      EstimatePercentOver({{100, 153, 100}, {190, 306, 210}}, {{400, 600, 400}, {50, 75, 50}});
  EXPECT_NEAR(over.mean, 2, 1e-9);
  EXPECT_NEAR(over.margin, 0, 1e-9);
}

TEST(DoctorEstimate, IntervalsHoldTheTruth19TimesIn20) {
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, 30);
  int held = 0;
  for (int trial = 0; trial < 10'000; ++trial) {
    std::vector<Round> rounds(5);
    for (Round& round : rounds)
      round = {1000 + noise(random), 1050 + noise(random), 1000 + noise(random)};
    const Estimate added = EstimateCost(rounds).added_ns;
    held += std::abs(added.mean - 50) <= added.margin ? 1 : 0;
  }
  EXPECT_NEAR(held, 9500, 100);
}

}  // namespace
}  // namespace gpuscope::doctor
