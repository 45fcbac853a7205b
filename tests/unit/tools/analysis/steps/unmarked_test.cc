// Tests the steps of programs that mark none.
#include <gmock/gmock.h>

#include "support/host_timeline.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::testing {
namespace {

using analysis::StepSource;
using ::testing::ElementsAre;

class UnmarkedSteps : public ::testing::Test {
 protected:
  void Layers(int count, const char* product = "gemm") {
    for (int i = 0; i < count; ++i) {
      for (const char* name : {"norm", product, "activation"}) host_.Kernel(100 * kUs, name);
    }
  }

  void Expect(StepSource source, size_t count, absl::string_view name = {}) {
    steps_ = analysis::FindSteps(builder_.Build(), name);
    EXPECT_EQ(steps_.origin.source, source);
    EXPECT_EQ(steps_.all.size(), count);
  }

  TraceBuilder builder_;
  HostTimeline host_{builder_};
  analysis::Steps steps_;
};

TEST_F(UnmarkedSteps, APassIsFoundThoughItHasNoKernelOfItsOwn) {
  for (int pass = 0; pass < 3; ++pass) {
    Layers(12);
    host_.Kernel(100 * kUs, "norm");
    host_.Kernel(100 * kUs, "gemm");
  }
  Expect(StepSource::kRepeats, 3);
  EXPECT_FALSE(steps_.origin.may_be_layers);
}

TEST_F(UnmarkedSteps, EqualLayersAloneAreSaidToBeInDoubt) {
  Layers(24);
  Expect(StepSource::kRepeats, 24);
  EXPECT_TRUE(steps_.origin.may_be_layers);
}

TEST_F(UnmarkedSteps, AWaitInEachLayerDoesNotMakeLayersSteps) {
  for (int pass = 0; pass < 5; ++pass) {
    for (int layer = 0; layer < 12; ++layer) {
      Layers(1);
      host_.Block();
    }
    host_.Kernel(kMs, "head");
    host_.Block();
  }
  Expect(StepSource::kWait, 5);
}

TEST_F(UnmarkedSteps, TwoWaitsInAStepMakeOneStep) {
  for (int step = 0; step < 7; ++step) {
    Layers(4);
    host_.Block();
    host_.Kernel(kMs, "sample");
    host_.Block();
  }
  Expect(StepSource::kWait, 7);
}

TEST_F(UnmarkedSteps, RequestsOfOneLengthAreStillCutIntoPromptsAndTokens) {
  for (int request = 0; request < 4; ++request) {
    for (int step = 0; step < 9; ++step) {
      for (int layer = 0; layer < 4; ++layer)
        host_.Kernel(kMs, step == 0 ? "mul_mat_q" : "mul_mat_vec_q");
      host_.Block();
    }
  }
  Expect(StepSource::kWait, 36);
  ASSERT_EQ(steps_.phases.size(), 2U);
  EXPECT_EQ(steps_.phases[steps_.all[9].phase].name, "prompt");
  EXPECT_EQ(steps_.phases[steps_.all[10].phase].name, "generation");
}

TEST_F(UnmarkedSteps, TheWaitsOfASetUpAreNotTheLoop) {
  for (const char* name : {"fill", "scale", "convert"}) {
    host_.Kernel(10 * kUs, name);
    host_.Block();
  }
  for (int step = 0; step < 20; ++step) host_.Graph({{"gemm", kMs}});
  host_.Block();
  Expect(StepSource::kGraphLaunch, 20);
}

TEST_F(UnmarkedSteps, AWaitAfterEveryFourthPassDoesNotMakeThemOneStep) {
  for (int pass = 0; pass < 20; ++pass) {
    Layers(6);
    host_.Kernel(kMs, "head");
    if (pass % 4 == 3) host_.Block();
  }
  Expect(StepSource::kRepeats, 20);
}

TEST_F(UnmarkedSteps, ARoundOfGraphsIsOneStep) {
  for (int step = 0; step < 6; ++step) {
    host_.Graph({{"embed", kMs}});
    for (int layer = 0; layer < 8; ++layer) {
      host_.Kernel(10 * kUs, "attention");
      host_.Graph({{"gemm", kMs}});
    }
  }
  Expect(StepSource::kGraphLaunch, 6);
}

TEST_F(UnmarkedSteps, OneLoopAfterAnotherGivesTwoPhasesAndNoWarmUp) {
  for (int i = 0; i < 50; ++i) host_.Download(pb::MEMORY_PAGEABLE, 100 * kUs);
  for (int i = 0; i < 50; ++i) host_.Kernel(10 * kUs, "add");
  Expect(StepSource::kRepeats, 100);
  EXPECT_EQ(steps_.phases.size(), 2U);
  EXPECT_TRUE(steps_.IsSteady(steps_.all[0].time.start_ns));
}

TEST_F(UnmarkedSteps, ATraceWithNoCallsIsCutByItsKernels) {
  for (int pass = 0; pass < 5; ++pass) {
    Layers(6);
    host_.Kernel(kMs, "head");
  }
  builder_.records.calls.clear();
  Expect(StepSource::kRepeats, 5);
  EXPECT_EQ(steps_.all[2].time.duration_ns, 2800 * kUs);
}

TEST_F(UnmarkedSteps, KernelsThatNeverRepeatAreNoSteps) {
  for (int i = 0; i < 40; ++i) host_.Kernel(kMs, std::to_string(i));
  Expect(StepSource::kNone, 0);
}

TEST_F(UnmarkedSteps, ANativeFunctionThatHoldsTheOnlyWaitCanBeNamed) {
  for (int step = 0; step < 4; ++step) {
    host_.Compute(kMs);
    Layers(10);
    host_.Block("cudaStreamSynchronize", 0, 12);
  }
  Expect(StepSource::kNativeFunction, 4, "Run");
  std::vector<int64_t> times_ms;
  times_ms.reserve(steps_.all.size());
  for (const analysis::Step& step : steps_.all) times_ms.push_back(step.time.duration_ns / kMs);
  EXPECT_THAT(times_ms, ElementsAre(3, 4, 4, 4));
}

}  // namespace
}  // namespace gpuscope::testing
