// Tests what counts as evidence of warm-up.
#include <gmock/gmock.h>

#include <functional>

#include "support/host_timeline.h"
#include "tools/analysis/steps/summary.h"

namespace gpuscope::testing {
namespace {

using analysis::WarmUpEvidence;

class WarmUp : public ::testing::Test {
 protected:
  // Each step runs `before(number)`, and then a kernel of 10 ms.
  void Loop(int count, const std::function<void(int)>& before) {
    for (int i = 0; i < count; ++i) {
      host_.Steps(1, [&] {
        before(i);
        host_.Kernel(10 * kMs);
        host_.Block();
      });
    }
  }

  analysis::StepSummary Summary() {
    const model::Trace trace = builder_.Build();
    return analysis::SummarizeSteps(trace, analysis::FindSteps(trace, ""));
  }

  TraceBuilder builder_;
  HostTimeline host_{builder_};
};

TEST_F(WarmUp, IsTheSlowLeadingStepsThatLoadButNotALaterOne) {
  Loop(10, [&](int i) {
    if (i == 0) host_.Call("cuModuleLoadData", 80 * kMs);
    if (i == 1 || i == 3) host_.Call("cudaMalloc", 10 * kMs);
  });
  const analysis::StepSummary summary = Summary();
  EXPECT_EQ(summary.warm_up, 2U);
  EXPECT_EQ(summary.warm_up_evidence, WarmUpEvidence::kLoading);
}

TEST_F(WarmUp, TakesInAGraphThatIsBuiltAfterAFewOrdinarySteps) {
  Loop(40, [&](int i) {
    if (i == 2 || i == 15) host_.Call("cudaGraphInstantiate", 30 * kMs);
  });
  EXPECT_EQ(Summary().warm_up, 3U);
}

TEST_F(WarmUp, OfTheMainPhaseLeavesThePromptsBeforeItSteady) {
  host_.Steps(2, [&] {
    host_.Kernel(50 * kMs, "prefill");
    host_.Block();
  });
  Loop(40, [&](int i) {
    if (i == 0) host_.Call("cudaGraphInstantiate", 30 * kMs);
  });
  EXPECT_EQ(Summary().warm_up, 1U);
}

TEST_F(WarmUp, IsADelayBeforeTheFirstUseOfAKernel) {
  Loop(10, [&](int i) { host_.Compute(i == 0 ? 80 * kMs : 0); });
  const analysis::StepSummary summary = Summary();
  EXPECT_EQ(summary.warm_up, 1U);
  EXPECT_EQ(summary.warm_up_evidence, WarmUpEvidence::kFirstUse);
}

TEST_F(WarmUp, IsNotADelayThatComesAgain) {
  Loop(10, [&](int i) { host_.Compute(i % 5 == 0 ? 80 * kMs : 0); });
  EXPECT_EQ(Summary().warm_up, 0U);
}

TEST_F(WarmUp, IsNotMoreWorkOnTheGpu) {
  Loop(10, [&](int i) { host_.Kernel(i < 2 ? 80 * kMs : kMs); });
  EXPECT_EQ(Summary().warm_up, 0U);
}

TEST_F(WarmUp, IsNotAnAllocationThatEveryStepMakes) {
  Loop(10, [&](int i) {
    host_.Call("cudaMalloc", kMs);
    host_.Compute(i < 3 ? 20 * kMs : 0);
  });
  EXPECT_EQ(Summary().warm_up, 0U);
}

TEST_F(WarmUp, IsNotAPrefillBeforeTheFirstStep) {
  host_.Call("cudaMalloc", kMs);
  host_.Scope("prefill", [&] {
    host_.Kernel(150 * kMs);
    host_.Block();
  });
  Loop(10, [](int) {});
  const analysis::StepSummary summary = Summary();
  EXPECT_EQ(summary.count, 10U);
  EXPECT_EQ(summary.warm_up_ns, 0);
  EXPECT_EQ(summary.steady_ns / kMs, 250);
  EXPECT_EQ(summary.phases.at(0).name, "prefill");
}

TEST_F(WarmUp, ThatTheProgramNamesIsNeverTheStep) {
  for (int i = 0; i < 3; ++i) host_.Scope("Warm-up Step", [&] { host_.Kernel(90 * kMs); });
  host_.Block();
  Loop(7, [](int) {});
  const analysis::StepSummary summary = Summary();
  EXPECT_EQ(summary.origin.name, "step");
  EXPECT_EQ(summary.steady_ns / kMs, 70);
  EXPECT_EQ(summary.warm_up_evidence, WarmUpEvidence::kNamedScope);
}

}  // namespace
}  // namespace gpuscope::testing
