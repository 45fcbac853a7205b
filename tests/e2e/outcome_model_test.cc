// The model that judges predictions is itself checked: against times worked out by hand, and
// against what the report reads from its traces.
#include <gmock/gmock.h>

#include "support/outcomes/fixes.h"
#include "support/outcomes/judge.h"
#include "support/outcomes/machine.h"
#include "support/outcomes/planted_faults.h"

namespace gpuscope::testing::outcomes {
namespace {

// With calls that cost nothing, and without the first step, which fills the pipeline.
double IdealStepMs(Program program, const std::vector<Fix>& fixes = {}) {
  program.costs = {0, 0, 0, 0, 0, 0, 0, program.costs.queue_depth};
  return MeanStepNs(Execute(WithFixes(program, fixes)), 1) / kMs;
}

::testing::Matcher<double> IsMs(double expected_ms) {
  return ::testing::DoubleNear(expected_ms, 0.01);
}

TEST(OutcomeModel, AWaitMakesTheHostAndTheGpuTakeTurns) {
  for (const Code& wait : {StreamSync(), DeviceSync(), Record(0) + EventSync(0), Free(1),
                           Download(Memory::kPageable, 4, 1)}) {
    const Program program = Loop(
        10, Scope("prepare", Host(4 * kMs)) + Kernel("gemm", 10 * kMs) + Scope("readback", wait));
    SCOPED_TRACE(Describe(program));
    EXPECT_THAT(IdealStepMs(program), IsMs(14));
    EXPECT_THAT(IdealStepMs(program, {{Fix::kRemoveWait, "readback"}}), IsMs(10));
    EXPECT_THAT(IdealStepMs(program, {{Fix::kScaleHost, "prepare", 0.5}}), IsMs(12));
    EXPECT_THAT(IdealStepMs(program, {{Fix::kScaleKernel, "gemm", 0.5}}), IsMs(9));
  }
}

TEST(OutcomeModel, AWaitForTheStepBeforeCostsNothing) {
  const Code step = Host(4 * kMs) + Kernel("gemm", 10 * kMs) + Record(0) + EventSync(0, 1);
  EXPECT_THAT(IdealStepMs(Loop(10, step)), IsMs(10));
}

TEST(OutcomeModel, JoinedStreamsTakeAsLongAsTheSlowerOne) {
  const Program program =
      Loop(10, Record(0) + StreamWait(1, 0) + Kernel("expert", 7 * kMs, 1) + Record(1, 1) +
                   Kernel("gemm", 5 * kMs) + StreamWait(0, 1) + Kernel("combine", kMs));
  EXPECT_THAT(IdealStepMs(program), IsMs(8));
  EXPECT_THAT(IdealStepMs(program, {{Fix::kScaleKernel, "expert", 0.1}}), IsMs(6));
}

TEST(OutcomeModel, AFullQueueOnOneDeviceStarvesTheOther) {
  const int second = kStreamsPerDevice;
  Program program = Loop(10, Times(10, Kernel("first", kMs)) + Record(0) + StreamWait(second, 0) +
                                 Times(10, Kernel("second", kMs, second)));
  EXPECT_THAT(IdealStepMs(program), IsMs(10));
  program.costs.queue_depth = 2;
  EXPECT_THAT(IdealStepMs(program), IsMs(18));
}

TEST(OutcomeModel, AGraphDropsTheHostCodeOfItsScope) {
  const Program program =
      Loop(10, Scope("forward", Times(10, Scope("layer", Host(kMs) + Kernel("add", 200 * kUs)))));
  EXPECT_THAT(IdealStepMs(program), IsMs(10));
  EXPECT_THAT(IdealStepMs(program, {{Fix::kGraph, "forward"}}), IsMs(2));
}

TEST(OutcomeModel, TheHostStillWaitsForAnOverlappedCopy) {
  for (const Code& wait : {StreamSync(), Record(0) + EventSync(0)}) {
    const Program program = Loop(10, Scope("upload", Upload(Memory::kPinned, 1, 9 * kMs)) +
                                         Kernel("gemm", 2 * kMs) + wait + Host(kMs));
    EXPECT_THAT(IdealStepMs(program), IsMs(12));
    EXPECT_THAT(IdealStepMs(program, {{Fix::kOverlap, "upload"}}), IsMs(10));
  }
}

TEST(OutcomeModel, TheSlowestRankSetsThePace) {
  Program program = Loop(10, Kernel("gemm", 5 * kMs) + AllReduce(kMs));
  program.ranks.push_back({Thread(Kernel("slow", 8 * kMs) + AllReduce(kMs))});
  EXPECT_THAT(IdealStepMs(program), IsMs(9));
  EXPECT_THAT(IdealStepMs(program, {{Fix::kScaleKernel, "gemm", 0.5}}), IsMs(9));
  EXPECT_THAT(IdealStepMs(program, {{Fix::kScaleKernel, "slow", 0.5}}), IsMs(6));
}

TEST(OutcomeModel, TheSlowerOfAProducerAndItsConsumerSetsThePace) {
  Program program = Loop(10, Take() + Kernel("gemm", 5 * kMs));
  program.ranks[0].emplace_back(Scope("load", Host(8 * kMs)) + Post());
  EXPECT_THAT(IdealStepMs(program), IsMs(8));
  EXPECT_THAT(IdealStepMs(program, {{Fix::kScaleHost, "load", 0.25}}), IsMs(5));
}

TEST(OutcomeModel, EveryPlantedFaultCostsATenthOfTheStep) {
  for (const char* kind : kPlantedKinds) {
    for (uint32_t seed = 0; seed < 8; ++seed) {
      const PlantedFault fault = RandomFault(kind, seed);
      EXPECT_LT(MeanStepNs(Execute(fault.cured)), 0.9 * MeanStepNs(Execute(fault.program)))
          << kind << ", seed " << seed;
    }
  }
}

TEST(OutcomeModel, TheReportReadsTheStepsThatTheModelRan) {
  for (const Shape shape : kShapes) {
    for (uint32_t seed = 0; seed < (shape == Shape::kManySteps ? 1U : 4U); ++seed) {
      const Trial trial = RandomTrial(shape, Edits::kCombined, seed);
      for (const Program& program : {trial.program, WithFixes(trial.program, trial.fixes)}) {
        SCOPED_TRACE(Describe(program));
        const nlohmann::json report = ReportOn(program);
        const nlohmann::json& steps = report["processes"][0]["steps"];
        EXPECT_EQ(report["complete"], true);
        ASSERT_EQ(steps["count"], program.steps);
        const int warm_up = WarmUpSteps(report);
        const double step_ns = MeanStepNs({Execute(program)[0]}, warm_up);
        EXPECT_NEAR(steps["steady_ns"].get<double>() / (program.steps - warm_up), step_ns,
                    0.002 * step_ns);
      }
    }
  }
}

}  // namespace
}  // namespace gpuscope::testing::outcomes
