// Tests that a comparison sets equal work against equal work, or says that it cannot.
#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "support/host_timeline.h"
#include "tools/diff/comparison.h"

namespace gpuscope::testing {
namespace {

using diff::GateResult;
using diff::Verdict;
using ::testing::HasSubstr;

using Play = std::function<void(TraceBuilder&, HostTimeline&)>;

diff::Comparison ComparePlays(const Play& before, const Play& after) {
  diff::Side sides[2];
  for (const int side : {0, 1}) {
    TraceBuilder builder;
    HostTimeline host(builder);
    (side == 0 ? before : after)(builder, host);
    sides[side].Add("run", builder.Build());
  }
  diff::Comparison comparison = diff::Compare(sides[0], sides[1]);
  int64_t sum_ns = 0;
  for (const diff::Cause& cause : comparison.causes) sum_ns += cause.delta_ns;
  EXPECT_EQ(sum_ns, comparison.delta_ns());
  return comparison;
}

void OneStep(HostTimeline& host, int64_t ns, const char* kernel = "k") {
  host.Steps(1, [&] {
    host.Kernel(ns, kernel);
    host.Block();
  });
}

// A prompt of 200 ms, and then tokens.
Play Generation(int tokens, int64_t token_ns) {
  return [=](TraceBuilder&, HostTimeline& host) {
    OneStep(host, 200 * kMs, "prefill");
    for (int i = 0; i < tokens; ++i) OneStep(host, token_ns, "decode");
  };
}

// Steps whose batch sizes are drawn from `low` to `high`, and that name them.
Play Batches(uint32_t seed, uint32_t low, uint32_t high, int64_t item_ns) {
  return [=](TraceBuilder& builder, HostTimeline& host) {
    std::mt19937 random(seed);
    for (int i = 0; i < 100; ++i) {
      const uint64_t batch = low + random() % (high - low + 1);
      OneStep(host, static_cast<int64_t>(batch) * item_ns);
      format::Records& records = builder.records;
      records.scopes.back().first_argument = static_cast<uint32_t>(records.arguments.size());
      records.scopes.back().argument_count = 1;
      records.arguments.push_back({batch, records.strings.Intern("batch")});
    }
  };
}

TEST(EqualWork, FewerTokensAfterAPromptAreNoSlowdownAndHideNone) {
  const diff::Comparison fewer = ComparePlays(Generation(100, kMs), Generation(20, kMs));
  EXPECT_EQ(fewer.verdict, Verdict::kSame);
  const diff::Comparison more = ComparePlays(Generation(100, kMs), Generation(900, 2 * kMs));
  EXPECT_EQ(more.verdict, Verdict::kSlower);
  EXPECT_NEAR(more.ratio.value, 400.0 / 300, 0.01);
}

TEST(EqualWork, OtherDrawsOfTheSameBatchSizesAreNoNoise) {
  EXPECT_EQ(ComparePlays(Batches(1, 1, 8, kMs), Batches(2, 1, 8, kMs)).verdict, Verdict::kSame);
  const diff::Comparison slower = ComparePlays(Batches(1, 1, 8, kMs), Batches(2, 1, 8, 1050 * kUs));
  EXPECT_EQ(slower.verdict, Verdict::kSlower);
  EXPECT_NEAR(slower.ratio.value, 1.05, 0.005);
}

TEST(EqualWork, LargerBatchesAreNoRegression) {
  for (const uint32_t low : {4, 20}) {
    const diff::Comparison comparison =
        ComparePlays(Batches(1, 1, 8, kMs), Batches(2, low, low + 8, kMs));
    EXPECT_EQ(comparison.verdict, Verdict::kInconclusive);
    EXPECT_THAT(comparison.reason, HasSubstr("batch"));
    EXPECT_EQ(comparison.Gate(0.1).outcome, GateResult::kCannotTell);
  }
}

TEST(EqualWork, ASlowdownAfterTheLastStepMakesSameStepsInconclusiveAndFailsTheGate) {
  const auto program = [](int64_t decoder_ns) {
    return [=](TraceBuilder&, HostTimeline& host) {
      for (int i = 0; i < 20; ++i) OneStep(host, 10 * kMs);
      host.Kernel(decoder_ns, "decoder");
    };
  };
  const diff::Comparison comparison = ComparePlays(program(50 * kMs), program(150 * kMs));
  EXPECT_EQ(comparison.verdict, Verdict::kInconclusive);
  EXPECT_THAT(comparison.reason, HasSubstr("whole run takes 1.400"));
  EXPECT_TRUE(comparison.FailsGate(0.1));
}

TEST(EqualWork, FasterStepsAreNoVerdictIfHostTimeBeforeThemMakesTheRunSlower) {
  const auto program = [](int64_t host_ns, int64_t step_ns) {
    return [=](TraceBuilder&, HostTimeline& host) {
      host.Scope("encode", [&] {
        host.Kernel(10 * kMs, "encoder");
        host.Compute(host_ns);
        host.Kernel(10 * kMs, "encoder");
        host.Block();
      });
      for (int i = 0; i < 20; ++i) OneStep(host, step_ns);
    };
  };
  const diff::Comparison comparison =
      ComparePlays(program(0, 10 * kMs), program(140 * kMs, 9 * kMs));
  EXPECT_EQ(comparison.verdict, Verdict::kInconclusive);
  EXPECT_NEAR(comparison.whole_run_ratio.value_or(0), 330.0 / 220, 0.01);
  EXPECT_TRUE(comparison.FailsGate(0.1));
}

TEST(EqualWork, MoreStepsOfASlowKindAreNotTakenForAnotherLoad) {
  const auto program = [](int steps, int period) {
    return [=](TraceBuilder&, HostTimeline& host) {
      for (int i = 1; i <= steps; ++i)
        OneStep(host, i % period == 0 ? 3 * kMs : kMs, i % period == 0 ? "fallback" : "fused");
    };
  };
  EXPECT_EQ(ComparePlays(program(60, 20), program(60, 3)).verdict, Verdict::kSlower);
  EXPECT_EQ(ComparePlays(program(60, 20), program(66, 3)).Gate(0.1).outcome,
            GateResult::kCannotTell);
}

TEST(EqualWork, AScopeThatNowHoldsTwoTurnsIsNoSlowdown) {
  const auto program = [](int turns) {
    return [=](TraceBuilder&, HostTimeline& host) {
      host.Steps(60 / turns, [&] {
        for (int i = 0; i < turns; ++i) host.Kernel(kMs);
      });
    };
  };
  const diff::Comparison comparison = ComparePlays(program(1), program(2));
  EXPECT_EQ(comparison.verdict, Verdict::kInconclusive);
  EXPECT_EQ(comparison.whole_run_ratio, 1);
  EXPECT_FALSE(comparison.FailsGate(0.1));
}

TEST(EqualWork, LayersAreNeverSetAgainstAPass) {
  const Play eager = [](TraceBuilder&, HostTimeline& host) {
    for (int i = 0; i < 6 * 12; ++i) {
      host.Kernel(200 * kUs, "norm");
      host.Kernel(800 * kUs, "gemm");
    }
  };
  for (const bool whole : {false, true}) {
    const diff::Comparison comparison = ComparePlays(eager, [&](TraceBuilder&, HostTimeline& host) {
      std::vector<std::pair<std::string, int64_t>> kernels;
      for (int i = 0; i < 12; ++i)
        kernels.insert(kernels.end(), {{"norm", 100 * kUs}, {"gemm", 800 * kUs}});
      for (int pass = 0; pass < 6; ++pass) host.Graph(kernels, whole);
    });
    EXPECT_EQ(comparison.basis, diff::Basis::kWholeRun);
    EXPECT_NEAR(comparison.ratio.value, 0.9, 0.005);
    // A graph that is traced whole does not show that it holds the same kernels.
    EXPECT_EQ(comparison.verdict, whole ? Verdict::kInconclusive : Verdict::kFaster);
  }
}

TEST(EqualWork, StepsThatLostTheirKernelsDoNotHideASlowdown) {
  const auto program = [](int64_t kernel_ns, bool loses) {
    return [=](TraceBuilder& builder, HostTimeline& host) {
      host.Steps(40, [&] {
        host.Kernel(kernel_ns);
        host.Compute(kernel_ns / 2);
      });
      if (!loses) return;
      format::Records& records = builder.records;
      const format::Interval lost{records.calls[20].start_ns,
                                  records.calls[38].end_ns() - records.calls[20].start_ns};
      records.operations.erase(records.operations.begin() + 20, records.operations.end() - 1);
      records.losses.push_back({lost, 19, records.strings.Intern("cupti_dropped")});
    };
  };
  const diff::Comparison comparison = ComparePlays(program(kMs, false), program(2 * kMs, true));
  EXPECT_NEAR(comparison.ratio.value, 2, 0.01);
  EXPECT_LT(comparison.after.units, 21U);
}

TEST(EqualWork, OneStallAloneIsInconclusiveAndPassesButTwoFail) {
  const auto program = [](int stalls) {
    return [=](TraceBuilder&, HostTimeline& host) {
      for (int i = 0; i < 50; ++i) {
        OneStep(host, kMs);
        host.Compute((stalls > 0 && i == 7) || (stalls > 1 && i == 30) ? 8 * kMs : 0);
      }
    };
  };
  const diff::Comparison once = ComparePlays(program(0), program(1));
  EXPECT_EQ(once.verdict, Verdict::kInconclusive);
  EXPECT_NEAR(once.ratio.value, 1.16, 0.005);
  EXPECT_EQ(once.Gate(0.1).outcome, GateResult::kNoise);
  EXPECT_TRUE(ComparePlays(program(0), program(2)).FailsGate(0.1));
}

}  // namespace
}  // namespace gpuscope::testing
