#include "tools/analysis/steps/steps.h"

#include <gmock/gmock.h>

#include "support/host_timeline.h"

namespace gpuscope::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

class StepsOf : public ::testing::Test {
 protected:
  analysis::Steps Find(absl::string_view name = {}) {
    return analysis::FindSteps(builder_.Build(), name);
  }

  void RunNestedLoops() {
    host_.Scope("main", [&] {
      for (int i = 0; i < 3; ++i) host_.Scope("load", [&] { host_.Kernel(kMs); });
      host_.Steps(4, [&] {
        for (int i = 0; i < 2; ++i) host_.Scope("layer", [&] { host_.Kernel(kMs); });
      });
    });
  }

  TraceBuilder builder_;
  HostTimeline host_{builder_};
};

std::vector<int64_t> TimesNs(const analysis::Steps& steps) {
  std::vector<int64_t> times_ns;
  times_ns.reserve(steps.all.size());
  for (const analysis::Step& step : steps.all) times_ns.push_back(step.time.duration_ns);
  return times_ns;
}

TEST_F(StepsOf, TheOutermostRepeatingScopeWithMostOfTheWorkAreTimedOnTheGpu) {
  RunNestedLoops();
  const analysis::Steps steps = Find();
  EXPECT_EQ(steps.name, "step");
  EXPECT_THAT(TimesNs(steps), ElementsAre(2 * kMs, 2 * kMs, 2 * kMs, 2 * kMs));
}

TEST_F(StepsOf, ANamedPathComeFirst) {
  RunNestedLoops();
  const analysis::Steps steps = Find("step/layer ");
  EXPECT_EQ(steps.all.size(), 8U);
  EXPECT_THAT(TimesNs(steps), Each(kMs));
}

TEST_F(StepsOf, AnOperatorAreNone) {
  for (int i = 0; i < 5; ++i) {
    host_.Scope("aten::mm", [&] { host_.Kernel(kMs); });
    format::Records& records = builder_.records;
    records.scopes.back().site =
        records.sites.Intern({records.strings.Intern("aten::mm"), 0, 0, 0, pb::SITE_OPERATOR});
  }
  EXPECT_EQ(Find().name, "");
}

TEST_F(StepsOf, OneThreadTakeInTheWorkOfAThreadWithNone) {
  HostTimeline backward(builder_, 2);
  host_.Steps(3, [&] {
    host_.Kernel(kMs);
    backward.now_ns = host_.now_ns;
    backward.gpu_free_ns = host_.gpu_free_ns;
    backward.Kernel(3 * kMs);
    host_.now_ns = backward.now_ns;
    host_.gpu_free_ns = backward.gpu_free_ns;
  });
  EXPECT_THAT(TimesNs(Find()), ElementsAre(4 * kMs + 7 * kUs, 4 * kMs, 4 * kMs));
}

TEST_F(StepsOf, ASlowStartAreWarmUpButALaterSlowOneIsNot) {
  for (const int64_t ms : {90, 20, 10, 30, 10, 10, 10, 10}) {
    host_.Steps(1, [&] { host_.Kernel(ms * kMs); });
  }
  std::vector<bool> warm_up;
  for (const analysis::Step& step : Find().all) warm_up.push_back(step.warm_up);
  EXPECT_THAT(warm_up, ElementsAre(true, true, false, false, false, false, false, false));
}

TEST_F(StepsOf, ATraceThatEndsBeforeTheirWorkAreNotWhole) {
  host_.Steps(3, [&] { host_.Kernel(kMs); });
  builder_.records.operations.pop_back();
  const analysis::Steps steps = Find();
  EXPECT_TRUE(steps.all.at(1).whole);
  EXPECT_FALSE(steps.all.at(2).whole);
}

}  // namespace
}  // namespace gpuscope::testing
