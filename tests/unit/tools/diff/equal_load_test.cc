// --by and --percentile, on modelled servers whose traffic and code are changed independently.
#include "tools/diff/equal_load.h"

#include <gmock/gmock.h>

#include <random>

#include "support/server_model.h"
#include "tools/diff/percentile.h"

namespace gpuscope::diff {
namespace {

using testing::ServerOptions;

Comparison CompareServers(const ServerOptions& before, const ServerOptions& after,
                          const StepChoice& choice) {
  Side first("", choice), second("", choice);
  first.Add("before", testing::RunServer(before).Trace());
  second.Add("after", testing::RunServer(after).Trace());
  return choice.empty() ? Compare(first, second)
                        : CompareChosenSteps(std::move(first), std::move(second));
}

ServerOptions WithTraffic(unsigned seed, double gap_ms, int requests = 150) {
  ServerOptions options;
  options.seed = seed;
  options.gap_ms = gap_ms;
  options.requests = requests;
  return options;
}

TEST(EqualLoad, MoreTrafficIsNoRegression) {
  for (unsigned seed = 1; seed <= 6; ++seed) {
    const Comparison result =
        CompareServers(WithTraffic(seed, 55), WithTraffic(seed + 10, 33), {"batch", {}});
    EXPECT_EQ(result.verdict, Verdict::kSame) << seed << ": " << result.ratio.value;
    EXPECT_EQ(result.Gate(0.02).outcome, GateResult::kPasses);
  }
}

TEST(EqualLoad, SlowerCodeUnderLessTrafficIsOne) {
  ServerOptions slower = WithTraffic(2, 75);
  slower.attention_factor = 1.5;
  const ServerOptions before = WithTraffic(1, 36);
  const auto mean_ns = [](const ServerOptions& options) {
    const analysis::StepSummary steps = testing::RunServer(options).Summarize().processes[0].steps;
    return steps.steady_ns / static_cast<int64_t>(steps.count);
  };
  ASSERT_LT(mean_ns(slower), mean_ns(before)) << "the plain means must hide it";
  const Comparison result = CompareServers(before, slower, {"batch", {}});
  EXPECT_TRUE(result.FailsGate(0.05)) << result.ratio.value;
  ASSERT_FALSE(result.causes.empty());
  EXPECT_EQ(result.causes[0].name, "attention");
  const auto add = [](int64_t ns, const Cause& cause) { return ns + cause.delta_ns; };
  EXPECT_EQ(absl::c_accumulate(result.causes, int64_t{0}, add), result.delta_ns());
}

TEST(EqualLoad, ASlowdownOfOnlyTheLargestBatchesFailsTheGate) {
  ServerOptions after = WithTraffic(1, 44);
  after.max_graph_batch = 12;
  const Comparison result = CompareServers(WithTraffic(1, 44), after, {"batch", {}});
  EXPECT_NE(result.verdict, Verdict::kSame);
  EXPECT_TRUE(result.FailsGate(0.1));
}

TEST(EqualLoad, SidesWithNoLoadInCommonCannotPassTheGate) {
  ServerOptions flood = WithTraffic(2, 0.001, 600);
  flood.chunk_tokens = 1 << 20;
  const Comparison result = CompareServers(WithTraffic(1, 900, 20), flood, {"batch", {}});
  EXPECT_EQ(result.verdict, Verdict::kInconclusive);
  EXPECT_EQ(result.Gate(10).outcome, GateResult::kUndecidable);
  EXPECT_THAT(result.reason, ::testing::HasSubstr("Too few are left"));
}

TEST(PercentileGate, FailsOnATailThatTheMeanDoesNotShow) {
  const ServerOptions chunked = WithTraffic(1, 44, 300);
  ServerOptions whole = chunked;
  whole.chunk_tokens = 1 << 20;
  EXPECT_FALSE(CompareServers(chunked, whole, {}).FailsGate(0.1));
  const Comparison result = CompareServers(chunked, whole, {{}, 99.9});
  EXPECT_TRUE(result.FailsGate(0.1));
  EXPECT_EQ(result.causes.at(0).scope, "step/prefill");
  EXPECT_THAT(result.caveat, ::testing::HasSubstr("too few steps for a firm p99.9"));
  EXPECT_FALSE(CompareServers(chunked, WithTraffic(2, 44, 300), {{}, 99.9}).FailsGate(0.1));
  EXPECT_FALSE(CompareServers(chunked, WithTraffic(2, 33, 300), {"batch", 90}).FailsGate(0.1));
}

TEST(PercentileGate, SaysWhenThereAreTooFewSteps) {
  const Comparison result =
      CompareServers(WithTraffic(1, 44, 40), WithTraffic(2, 44, 40), {{}, 99.9});
  EXPECT_EQ(result.Gate(0.1).outcome, GateResult::kUndecidable);
  EXPECT_THAT(result.reason, ::testing::HasSubstr("too few steps for p99.9"));
}

TEST(PercentileGate, ItsBoundsHoldTheTruePercentile) {
  constexpr double kTrueP99 = 4.60517;  // of the exponential distribution
  int held = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::pair<double, double>> samples(2000);
    for (auto& sample : samples) sample = {std::exponential_distribution<>()(random), 1};
    const PercentileEstimate estimate = EstimatePercentile(std::move(samples), 99);
    held += estimate.low_ns <= kTrueP99 && kTrueP99 <= estimate.high_ns ? 1 : 0;
    EXPECT_LT(estimate.high_ns / estimate.low_ns, 1.5);
  }
  EXPECT_GE(held, 185);
}

}  // namespace
}  // namespace gpuscope::diff
