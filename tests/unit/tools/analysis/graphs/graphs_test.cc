#include <gmock/gmock.h>

#include "support/findings.h"
#include "support/program_builder.h"
#include "tools/analysis/graphs/graphs.h"

namespace gpuscope::testing {
namespace {

using analysis::Finding;
using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

class Graphs : public ::testing::Test, protected ProgramBuilder {
 protected:
  static constexpr int64_t kPlanningNs = 50'000;
  // Begin, one launch, planning, end, instantiate.
  static constexpr int64_t kBuildNs = 4 * kCallNs + kPlanningNs;

  void Capture() {
    Call("cudaStreamBeginCapture");
    Call("cudaLaunchKernel");
    now_ns += kPlanningNs;
    Call("cudaStreamEndCapture");
  }
  uint32_t BuildGraph() {
    Capture();
    Call("cudaGraphInstantiate");
    return ++graphs_;
  }
  void Replay(uint32_t graph, int64_t duration_ns = 100'000) {
    RunKernel(duration_ns, "cudaGraphLaunch");
    records.operations.back().graph = graph;
  }

  std::vector<Finding> Measure() {
    const model::Trace trace = Finish();
    const analysis::AnalysisContext context(trace);
    for (const analysis::Step& step : context.steps.all) warm_up_steps_ += step.warm_up ? 1 : 0;
    return analysis::MeasureGraphs(analysis::Pricer(context), summary_);
  }
  Finding OnlyFinding() {
    const std::vector<Finding> findings = Measure();
    EXPECT_THAT(findings, SizeIs(1));
    return findings.at(0);
  }

  analysis::GraphSummary summary_;
  uint32_t graphs_ = 0;
  int warm_up_steps_ = 0;
};

TEST_F(Graphs, EachScopeHasItsCountsAndACaptureLastsFromBeginToEnd) {
  In("load", [&] {
    for (int i = 0; i < 3; ++i) BuildGraph();
    Call("cudaGraphInstantiate");
    records.calls.back().result = 2;
  });
  In("serve", [&] {
    Call("cudaGraphExecDestroy");
    Call("cudaGraphExecKernelNodeSetParams");
    for (int i = 0; i < 5; ++i) Replay(1);
  });
  EXPECT_THAT(Measure(), IsEmpty());
  ASSERT_THAT(summary_.by_scope, SizeIs(2));
  const auto figures = [](const analysis::GraphStats& stats) {
    return std::tuple(stats.scope, stats.captures, stats.instantiations, stats.updates,
                      stats.replays, stats.live_executables, stats.peak_executables,
                      stats.building_ns);
  };
  EXPECT_EQ(figures(summary_.by_scope[0]),
            std::tuple("load", 3U, 3U, 0U, 0U, 2U, 3U, 3 * kBuildNs + kCallNs));
  EXPECT_EQ(figures(summary_.by_scope[1]),
            std::tuple("serve", 0U, 0U, 1U, 5U, 0U, 0U, 2 * kCallNs));
}

TEST_F(Graphs, AGraphForEveryShapeIsChurnWithItsArgumentGainAndMemory) {
  RunKernel(kCallNs);
  for (int step = 0; step < 2048; ++step) {
    In("decode", {{"n", step}, {"batch", 1}, {"length", 100 + step}}, [&] {
      Replay(BuildGraph());
      Sample(500 * kMiB + step * (int64_t{150} << 10));
    });
  }
  const Finding finding = OnlyFinding();
  EXPECT_EQ(KindOf(finding), "graph_churn");
  EXPECT_EQ(finding.scope, "decode");
  EXPECT_EQ(finding.count, 2048U);
  ASSERT_LE(warm_up_steps_, 1);
  EXPECT_EQ(finding.gain_ns(), (2048 - warm_up_steps_) * kBuildNs);
  EXPECT_THAT(MessageOf(finding), AllOf(HasSubstr("length took 2048 values"),
                                        HasSubstr("unexplained memory rose by 299.9 MiB")));
}

TEST_F(Graphs, EightGraphsReplayedAThousandTimesEachAreNotChurn) {
  for (int shape = 0; shape < 8; ++shape) {
    for (int i = 0; i < 1000; ++i) {
      In("decode", {{"length", shape}}, [&] { Replay(i == 0 ? BuildGraph() : graphs_, 100); });
    }
  }
  EXPECT_THAT(Measure(), IsEmpty());
}

TEST_F(Graphs, ASetBuiltAndTriedAtStartUpIsNotChurnThoughMostIsNeverUsed) {
  for (int shape = 0; shape < 100; ++shape) Replay(BuildGraph());
  for (int i = 0; i < 300; ++i) Replay(1);
  EXPECT_THAT(Measure(), IsEmpty());
}

TEST_F(Graphs, ChurnIsFoundBesideAGraphThatIsWellUsed) {
  const uint32_t good = BuildGraph();
  for (int step = 0; step < 20; ++step) {
    In("step", [&] {
      In("sample", [&] { Replay(BuildGraph()); });
      for (int i = 0; i < 30; ++i) Replay(good, 100);
    });
  }
  const Finding finding = OnlyFinding();
  EXPECT_EQ(finding.scope, "step/sample");
  EXPECT_EQ(finding.count, 20U);
}

TEST_F(Graphs, CapturingAgainToUpdateIsChurn) {
  const uint32_t graph = BuildGraph();
  for (int step = 0; step < 20; ++step) {
    In("step", {{"step", step}}, [&] {
      Capture();
      Call("cudaGraphExecUpdate");
      Replay(graph);
    });
  }
  const Finding finding = OnlyFinding();
  EXPECT_EQ(finding.count, 20U);
  EXPECT_THAT(MessageOf(finding), Not(AnyOf(HasSubstr("step"), HasSubstr("piled"))));
}

TEST_F(Graphs, SettingTheParametersOfNodesIsNotChurn) {
  const uint32_t graph = BuildGraph();
  for (int step = 0; step < 20; ++step) {
    In("step", [&] {
      Call("cudaGraphExecKernelNodeSetParams", kPlanningNs);
      Replay(graph);
    });
  }
  EXPECT_THAT(Measure(), IsEmpty());
}

TEST_F(Graphs, TheArgumentThatChangesOnlyWithTheBuildsIsNamed) {
  for (int step = 0; step < 60; ++step) {
    In("decode", {{"batch", 1 + step / 2 % 3}, {"position", 50 + step}},
       [&] { Replay(step % 2 == 0 ? BuildGraph() : graphs_); });
  }
  EXPECT_THAT(MessageOf(OnlyFinding()), HasSubstr("batch took 3 values"));
}

TEST_F(Graphs, AnArgumentInsideTheCaptureIsNamedAndTheLayerIsNot) {
  for (int step = 0; step < 20; ++step) {
    In("decode", [&] {
      Call("cudaStreamBeginCapture");
      for (int layer = 0; layer < 4; ++layer) {
        In("attention", {{"layer", layer}, {"keys", 9 + step}}, [&] { Call("cudaLaunchKernel"); });
      }
      Call("cudaStreamEndCapture");
      Call("cudaGraphInstantiate");
      Replay(++graphs_);
    });
  }
  EXPECT_THAT(MessageOf(OnlyFinding()), HasSubstr("keys took 20 values"));
}

class CheapBuilds : public Graphs {
 protected:
  void Decode(bool destroys) {
    for (int step = 0; step < 100; ++step) {
      In("decode", [&] {
        Replay(BuildGraph(), 100 * kBuildNs);
        if (destroys) Call("cudaGraphExecDestroy");
      });
    }
  }
};

TEST_F(CheapBuilds, AreReportedWithNoGainIfExecutablesPileUp) {
  Decode(/*destroys=*/false);
  const Finding finding = OnlyFinding();
  EXPECT_EQ(finding.gain_ns(), std::nullopt);
  EXPECT_THAT(MessageOf(finding), HasSubstr("piled up"));
}

TEST_F(CheapBuilds, AreLeftOutOtherwise) {
  Decode(/*destroys=*/true);
  EXPECT_THAT(Measure(), IsEmpty());
}

}  // namespace
}  // namespace gpuscope::testing
