// Tests the verdicts and causes of comparisons, and the grouping of suites, on constructed traces.
#include "tools/diff/comparison.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "support/host_timeline.h"
#include "tools/diff/suite.h"
#include "tools/report/diff_report.h"

namespace gpuscope::testing {
namespace {

using diff::Verdict;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;

using Program = std::function<void(HostTimeline&)>;

model::Trace TraceOf(const Program& program) {
  TraceBuilder builder;
  HostTimeline host(builder);
  program(host);
  return builder.Build();
}

diff::Side SideOf(const Program& program, int runs = 1) {
  diff::Side side;
  for (int run = 0; run < runs; ++run) side.Add(absl::StrCat(run), TraceOf(program));
  return side;
}

diff::Comparison Compare(const Program& before, const Program& after, int runs = 1) {
  const diff::Side first = SideOf(before, runs);
  return diff::Compare(first, SideOf(after, runs));
}

std::vector<std::string> Causes(const diff::Comparison& comparison) {
  std::vector<std::string> rows;
  int64_t sum_ns = 0;
  for (const diff::Cause& cause : comparison.causes) {
    sum_ns += cause.delta_ns;
    rows.push_back(
        absl::StrCat(cause.kind, " ", cause.name, " in ", cause.scope, " ", cause.delta_ns / kUs));
  }
  EXPECT_EQ(sum_ns, comparison.delta_ns());
  return rows;
}

// Simulates noisy runs. Each run has its own mean speed and a slow start, and its steps drift,
// jitter, and sometimes stall.
class Noise {
 public:
  Noise(uint32_t seed, double run_deviation) : random_(seed), run_deviation_(run_deviation) {}

  void Run(HostTimeline& host, int steps, const std::function<void(double)>& step) {
    const double level = 1 + run_deviation_ * Normal();
    double drift = 0;
    int number = 0;
    host.Steps(steps, [&] {
      drift = 0.8 * drift + 0.006 * Normal();
      if (number < 2) host.Call("cuModuleLoadData", 10 * kUs);
      const bool stalls = number++ < 2 || random_() % 50 == 0;
      step(level * (1 + drift + 0.03 * Normal()) * (stalls ? 3 : 1));
    });
  }

  Program OneKernel(double time) {
    return [this, time](HostTimeline& host) {
      Run(host, 40 + static_cast<int>(random_() % 60),
          [&](double factor) { host.Kernel(std::llround(factor * time * kMs)); });
    };
  }

 private:
  double Normal() { return std::normal_distribution()(random_); }

  std::mt19937 random_;
  double run_deviation_;
};

TEST(Comparison, NamesEachKindOfChangeInPartsThatAddUp) {
  const auto program = [](bool after) {
    return [after](HostTimeline& host) {
      host.Steps(after ? 30 : 20, [&] {
        host.Scope("attention",
                   [&] { host.Kernel(after ? 9 * kMs : 2 * kMs, after ? "new" : "old"); });
        for (int i = 0; i < (after ? 5 : 1); ++i) host.Kernel(kMs, "more");
        host.Kernel(after ? 4 * kMs : kMs, "gemm");
        host.Scope(after ? "here" : "there", [&] { host.Kernel(kMs, "moved"); });
        host.Block();
        host.Scope("sample", [&] { host.Compute(after ? 2 * kMs : kMs); });
      });
    };
  };
  const diff::Comparison comparison = Compare(program(false), program(true));
  EXPECT_EQ(comparison.verdict, Verdict::kSlower);
  EXPECT_THAT(
      Causes(comparison),
      ElementsAre("kernel_appeared new in step/attention 9000", "kernel_count more in step 4000",
                  "kernel_slower gemm in step 3000", "kernel_vanished old in step/attention -2000",
                  "idle host_code in step/sample 1000"));
  EXPECT_TRUE(comparison.FailsGate(2.49));
  EXPECT_FALSE(comparison.FailsGate(2.51));
}

TEST(Comparison, MoreStepsAndALongerWarmUpAreNoChange) {
  const auto program = [](int steps, int64_t first_ns) {
    return [=](HostTimeline& host) {
      host.Steps(1, [&] {
        host.Call("cuModuleLoadData", first_ns);
        host.Kernel(kMs);
      });
      host.Steps(steps, [&] { host.Kernel(kMs); });
    };
  };
  const diff::Comparison comparison = Compare(program(5, 10 * kMs), program(50, 900 * kMs));
  EXPECT_EQ(comparison.verdict, Verdict::kSame);
  EXPECT_EQ(comparison.ratio.value, 1);
  EXPECT_THAT(comparison.causes, IsEmpty());
}

TEST(Comparison, AStallInEveryTwentiethStepIsCaught) {
  const auto program = [](int64_t stall_ns) {
    return [=](HostTimeline& host) {
      int step = 0;
      host.Steps(400, [&] { host.Kernel(kMs + (++step % 20 == 0 ? stall_ns : 0)); });
    };
  };
  const diff::Comparison comparison = Compare(program(0), program(4 * kMs));
  EXPECT_EQ(comparison.verdict, Verdict::kSlower);
  EXPECT_NEAR(comparison.ratio.value, 1.2, 1e-3);
}

TEST(Comparison, WithNoStepsTheOutermostRepeatingSequenceIsCompared) {
  const auto program = [](int rounds, int layers, int64_t head_ns) {
    return [=](HostTimeline& host) {
      host.Kernel(kMs, "init");
      for (int round = 0; round < rounds; ++round) {
        for (int i = 0; i < 2 * layers; ++i) host.Kernel(kMs, i % 2 == 0 ? "attention" : "mlp");
        host.Kernel(head_ns, "head");
      }
    };
  };
  const diff::Comparison comparison = Compare(program(6, 12, kMs), program(9, 12, 6 * kMs));
  EXPECT_EQ(comparison.basis, diff::Basis::kSequence);
  EXPECT_EQ(comparison.verdict, Verdict::kSlower);
  EXPECT_DOUBLE_EQ(comparison.ratio.value, 1.2);
  EXPECT_THAT(Causes(comparison), ElementsAre("kernel_slower head in  5000"));

  const diff::Comparison unlike = Compare(program(6, 12, kMs), program(1, 30, kMs));
  EXPECT_EQ(unlike.verdict, Verdict::kInconclusive);
  EXPECT_THAT(unlike.warnings, Contains(HasSubstr("do not hold the same work")));
}

TEST(Comparison, WithNoRepeatsItSaysThatItComparesWholeRuns) {
  const diff::Comparison comparison =
      Compare([](auto& host) { host.Kernel(kMs); }, [](auto& host) { host.Kernel(2 * kMs); });
  EXPECT_EQ(comparison.verdict, Verdict::kInconclusive);
  EXPECT_THAT(comparison.warnings, ElementsAre(HasSubstr("whole runs"), HasSubstr("no interval")));
  EXPECT_TRUE(comparison.FailsGate(0.1));
}

TEST(Comparison, RanksAreNotRepeatsAndOtherConditionsAreWarnedOf) {
  const auto side_on = [](const std::string& device, bool loses) {
    diff::Side side;
    for (uint32_t i = 0; i < 8; ++i) {
      model::Trace trace = TraceOf([](auto& host) { host.Steps(3, [&] { host.Kernel(kMs); }); });
      trace.state.mutable_process()->set_has_rank(true);
      trace.state.mutable_process()->set_rank(i % 4);
      trace.state.add_devices()->set_name(device);
      trace.state.mutable_cupti()->set_all_api_calls(loses);
      if (loses) trace.losses["cupti_dropped"] = 1;
      side.Add(absl::StrCat(i), trace);
    }
    return side;
  };
  const diff::Comparison comparison = diff::Compare(side_on("A100", false), side_on("H100", true));
  EXPECT_EQ(comparison.before.runs, 2U);
  EXPECT_THAT(comparison.warnings, UnorderedElementsAre(HasSubstr("A100 before, H100 after"),
                                                        HasSubstr("GPUSCOPE_API_CALLS"),
                                                        HasSubstr("lost after: cupti_dropped")));
}

// One run on each side, whose level varies by 1%; or five, whose levels vary by 2%.
class NoisyRuns : public ::testing::TestWithParam<int> {};

TEST_P(NoisyRuns, RaiseFewFalseAlarmsAndCatchATenthMore) {
  constexpr int kPairs = 200;
  const int runs = GetParam();
  int false_alarms = 0;
  int caught = 0;
  for (uint32_t seed = 0; seed < kPairs; ++seed) {
    Noise noise(seed, runs == 1 ? 0.01 : 0.02);
    const diff::Side before = SideOf(noise.OneKernel(1), runs);
    const Verdict unchanged = diff::Compare(before, SideOf(noise.OneKernel(1), runs)).verdict;
    false_alarms += unchanged == Verdict::kSlower || unchanged == Verdict::kFaster ? 1 : 0;
    caught += diff::Compare(before, SideOf(noise.OneKernel(1.1), runs)).verdict == Verdict::kSlower
                  ? 1
                  : 0;
  }
  std::cout << "of " << kPairs << " pairs: " << false_alarms << " false alarms, " << caught
            << " caught\n";
  EXPECT_LE(false_alarms, kPairs * 5 / 100);
  EXPECT_GE(caught, kPairs * 95 / 100);
}

INSTANTIATE_TEST_SUITE_P(Comparison, NoisyRuns, ::testing::Values(1, 5));

void RunModel(HostTimeline& host, int model, double factor, bool unfused, bool stalls) {
  const auto time_ns = [&](int64_t us) {
    return std::llround(factor * static_cast<double>(us * kUs));
  };
  const std::string arguments = absl::StrCat("<", model % 7, ">(float*)");
  host.Kernel(time_ns(1000 + 10 * model), absl::StrCat("gemm", model % 3, arguments));
  for (int i = 0; i < (unfused ? 5 : 1); ++i) {
    host.Kernel(time_ns(100 + 20 * ((model + i) % 5)),
                absl::StrCat("void ", unfused ? absl::StrCat("part", i) : "softmax", arguments));
  }
  host.Block();
  host.Compute(time_ns(stalls ? 700 : 50));
}

TEST(Suite, ModelsAreGroupedByTheirTwoCauses) {
  diff::Suite suite;
  std::vector<std::string> unfused, stalled;
  for (int model = 0; model < 115; ++model) {
    const std::string name = absl::StrCat("model|", model);
    const bool unfuses = model < 50;
    const bool stalls = model >= 44 && model < 73;
    if (unfuses) unfused.push_back(name);
    if (stalls) stalled.push_back(name);
    Noise noise(model, 0.01);
    const auto program = [&](bool after) {
      return [&, after](HostTimeline& host) {
        noise.Run(host, 50, [&](double factor) {
          RunModel(host, model, factor, after && unfuses, after && stalls);
        });
      };
    };
    suite.models.push_back({name, Compare(program(false), program(true))});
  }
  diff::GroupModels(suite);
  ASSERT_EQ(suite.groups.size(), 2U) << report::DiffText(suite, false);
  std::sort(suite.groups.begin(), suite.groups.end(),
            [](auto& a, auto& b) { return a.models.size() > b.models.size(); });
  EXPECT_THAT(suite.groups[0].models, UnorderedElementsAreArray(unfused));
  EXPECT_THAT(suite.groups[1].models, UnorderedElementsAreArray(stalled));
  EXPECT_EQ(suite.groups[1].causes.at(0).name, "host_code");
  EXPECT_EQ(suite.models[0].Status(), "critical");
  EXPECT_EQ(suite.models[72].Status(), "regressed");
  EXPECT_THAT(report::DiffText(suite, false), HasSubstr("vanished: softmax"));
  EXPECT_THAT(report::DiffText(suite, true), Not(HasSubstr("model|")));
}

}  // namespace
}  // namespace gpuscope::testing
