#include "tools/analysis/charts/chart_data.h"

#include <gmock/gmock.h>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "support/host_timeline.h"
#include "support/program_builder.h"
#include "tools/analysis/summary.h"

namespace gpuscope::testing {
namespace {

using analysis::Bar;
using analysis::ChartData;
using analysis::Timeline;
using ::testing::ElementsAre;

class Charts : public ::testing::Test {
 protected:
  void Add(const model::Trace& trace) {
    builder_.Add("", trace, [&](const analysis::Pricer& pricer, auto findings) {
      charts_.Add(pricer, findings);
    });
  }
  std::vector<analysis::Finding> Findings() { return std::move(builder_).Finish().findings; }

  // Each step waits for the GPU, and then leaves it idle.
  void AddStalls(const std::string& scope, int64_t idle_ns) {
    TraceBuilder trace;
    HostTimeline host(trace);
    host.Steps(10, [&] {
      host.Kernel(20 * kMs, "gemm");
      host.Scope(scope, [&] { host.Block(); });
      host.Compute(idle_ns);
    });
    Add(trace.Build());
  }

  analysis::SummaryBuilder builder_;
  ChartData charts_;
};

TEST_F(Charts, AStallIsDrawnWithTheGainThatItsFindingStates) {
  AddStalls("upload", 10 * kMs);
  const analysis::Finding finding = Findings().at(0);
  const auto& chart = std::get<analysis::StepComparison>(*charts_.Of(finding));
  EXPECT_LE(std::abs(chart.recorded.length_ns - chart.predicted.length_ns - 10 * kMs), 10 * kUs);
  EXPECT_EQ(chart.mean_gain_ns, finding.gain.value().per_step.ns);
}

TEST(Timelines, AnOccurrenceShowsItsCallAndTheWorkAroundIt) {
  TraceBuilder builder;
  HostTimeline host(builder);
  host.Scope("step", [&] {
    host.Kernel(kMs, "gemm");
    host.Scope("build", [&] { host.Call("cudaGraphInstantiate", 6 * kMs); });
    host.Kernel(kMs, "gemm");
  });
  const model::Trace trace = builder.Build();
  const Timeline timeline =
      BuildTimeline(analysis::AnalysisContext(trace), {trace.records.calls[1], 1, 0, /*call=*/1});
  std::vector<std::string> labels, blamed;
  for (const analysis::Lane& lane : timeline.lanes) {
    labels.push_back(lane.label);
    for (const Bar& bar : lane.bars) {
      if (bar.blamed) blamed.push_back(timeline.names[bar.name]);
    }
  }
  EXPECT_THAT(labels, ElementsAre("scopes", "", "CUDA calls", "stream 0"));
  EXPECT_THAT(blamed, ElementsAre("cudaGraphInstantiate"));
  EXPECT_EQ(timeline.lanes.at(2).bars.size(), 3U);  // the brief launches stay apart from it
  const std::vector<Bar>& kernels = timeline.lanes.back().bars;
  ASSERT_EQ(kernels.size(), 2U);
  EXPECT_EQ(timeline.names[kernels[0].name], "gemm");
}

TEST_F(Charts, TheLargestFindingsOfManyTracesHaveTheirs) {
  constexpr int kTraces = 40;
  for (int i = 0; i < kTraces; ++i)
    AddStalls(absl::StrCat("s", i), 5 * kMs + i * 7 % kTraces * kMs / 4);
  const std::vector<analysis::Finding> findings = Findings();
  ASSERT_EQ(findings.size(), size_t{kTraces});
  for (size_t i = 0; i < findings.size(); ++i) {
    EXPECT_EQ(charts_.Of(findings[i]) != nullptr, i < ChartData::kMaxFindings) << i;
  }
  ASSERT_EQ(charts_.steps().size(), ChartData::kMaxCurves);
  EXPECT_TRUE(absl::c_any_of(charts_.steps(), [&](const analysis::StepCurve& curve) {
    return curve.process == findings[0].process;
  }));
}

TEST(Timelines, BriefWorkIsJoinedAndStillCounted) {
  constexpr uint64_t kKernels = 50'000;
  TraceBuilder builder;
  HostTimeline host(builder);
  for (uint64_t i = 0; i < kKernels; ++i) host.Kernel(kUs);
  const model::Trace trace = builder.Build();
  const Timeline timeline =
      BuildTimeline(analysis::AnalysisContext(trace), {{0, host.gpu_free_ns}, 1, 0});
  ASSERT_EQ(timeline.lanes.size(), 2U);
  for (const analysis::Lane& lane : timeline.lanes) {
    uint64_t count = 0;
    for (const Bar& bar : lane.bars) count += bar.count;
    EXPECT_EQ(count, kKernels);
    EXPECT_LT(lane.bars.size(), 400U);
  }
}

TEST(Timelines, ASecondThreadIsShownIfTheDeviceWaitsForIt) {
  TraceBuilder builder;
  HostTimeline forward(builder, 1), backward(builder, 2);
  forward.Kernel(kMs);
  backward.Compute(5 * kMs);
  backward.Kernel(kMs);
  const model::Trace trace = builder.Build();
  const analysis::AnalysisContext context(trace);
  EXPECT_EQ(BuildTimeline(context, {{kMs, 6 * kMs}, 1, 0}).second_thread, 2U);
  EXPECT_EQ(BuildTimeline(context, {{kMs, kMs}, 1, 0}).second_thread, format::kNoId);
}

TEST_F(Charts, WorkThatNeverFinishedIsDrawnFromItsLaunch) {
  ProgramBuilder program;
  program.RunKernel(kMs);
  const int64_t launch_ns = program.now_ns;
  program.RunKernel(kMs);
  program.records.unfinished.push_back(program.records.operations.back());
  program.records.operations.pop_back();
  program.state.set_until_ns(50 * kMs);
  Add(program.Finish());
  const auto& timeline = std::get<Timeline>(*charts_.Of(Findings().at(0)));
  const analysis::Lane& lane = timeline.lanes.at(1);
  EXPECT_EQ(lane.label, "unfinished");
  EXPECT_EQ(lane.bars.at(0).start_ns, launch_ns);
  EXPECT_EQ(lane.bars.at(0).end_ns(), 50 * kMs);
}

TEST(Curves, ALongRunKeepsItsFastestAndSlowestStep) {
  TraceBuilder builder;
  HostTimeline host(builder);
  int step = 0;
  host.Steps(100'000, [&] {
    host.Kernel(step == 31'337 ? 9 * kMs : step == 77'001 ? kMs / 2 : kMs + step % 7 * kUs);
    host.Block();
    ++step;
  });
  const model::Trace trace = builder.Build();
  const analysis::StepCurve curve = CurveOfSteps(analysis::AnalysisContext(trace));
  EXPECT_EQ(curve.count, 100'000U);
  EXPECT_LE(curve.points.size(), 3 * analysis::kCurveBuckets);
  const auto [fastest, slowest] = absl::c_minmax_element(
      curve.points, [](const auto& a, const auto& b) { return a.duration_ns < b.duration_ns; });
  EXPECT_EQ(fastest->position, 77'001U);
  EXPECT_EQ(slowest->position, 31'337U);
  ASSERT_EQ(curve.outlier_count, 1U);
  EXPECT_EQ(curve.outliers.at(0).position, 31'337U);
}

TEST(Curves, MemoryKeepsABriefPeak) {
  ProgramBuilder program;
  program.AddContext(0);
  for (int i = 0; i < 10'000; ++i) {
    program.RunKernel(kUs);
    program.Sample((i == 4'321 ? 900 : 100 + i % 3) * kMiB);
  }
  const model::Trace trace = program.Finish();
  const analysis::MemoryCurve curve =
      CurveOfDevice(analysis::AnalysisContext(trace), analysis::ComputeMemoryLevels(trace), 0);
  EXPECT_TRUE(curve.downsampled);
  EXPECT_LE(curve.levels.used.size(), 3 * analysis::kCurveBuckets);
  EXPECT_EQ(analysis::Peak(curve.levels.unexplained), 900 * kMiB);
}

}  // namespace
}  // namespace gpuscope::testing
