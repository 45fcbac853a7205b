// Tests when launches are sampled, on a clock that the test moves.
#include "runtime/cupti/launch_sampler.h"

#include <gtest/gtest.h>

namespace gpuscope::testing {
namespace {

using runtime::LaunchSampler;

struct SampledLaunches {
  int64_t with_callback = 0;
  int64_t with_stack = 0;
};

// Runs the rounds from `first` up to `last`, which are 10 ms apart.
SampledLaunches RunRounds(LaunchSampler& sampler, int first, int last, int launches_per_round) {
  SampledLaunches sampled;
  for (int round = first; round < last; ++round) {
    const bool open = sampler.Advance(round * (10 * base::kMillisecondNs));
    for (int i = 0; i < launches_per_round && open; ++i) {
      ++sampled.with_callback;
      sampled.with_stack += sampler.Take() ? 1 : 0;
    }
  }
  return sampled;
}

TEST(LaunchSampler, TheFirstWindowWaitsForItsLaunchesHoweverLateTheyCome) {
  LaunchSampler sampler(INT64_MAX);
  RunRounds(sampler, 0, 10'000, 0);
  EXPECT_EQ(RunRounds(sampler, 10'000, 18'300, 1).with_stack, 8192);
  sampler.Restart();
  EXPECT_EQ(RunRounds(sampler, 18'300, 18'400, 1000).with_stack, 8192);
}

TEST(LaunchSampler, AtAnyRateFewLaterLaunchesHaveACallbackButEveryFewSecondsSomeDo) {
  for (const int per_round : {1, 30, 500, 5000}) {
    LaunchSampler sampler(INT64_MAX);
    RunRounds(sampler, 0, 1, 8192);
    int64_t with_callback = 0;
    for (int round = 1; round < 6000; round += 300) {
      const SampledLaunches sampled = RunRounds(sampler, round, round + 300, per_round);
      EXPECT_GT(sampled.with_stack, 0) << per_round;
      with_callback += sampled.with_callback;
    }
    EXPECT_LT(with_callback, 6000 * per_round * 6 / 100) << per_round;
  }
}

TEST(LaunchSampler, ASmallBudgetShortensEachWindow) {
  LaunchSampler sampler(100);
  EXPECT_EQ(RunRounds(sampler, 0, 100, 1000).with_stack, 100);
  EXPECT_EQ(RunRounds(sampler, 100, 300, 1000).with_stack, 100);
}

}  // namespace
}  // namespace gpuscope::testing
