#include "tools/analysis/steps/steps.h"

#include <gmock/gmock.h>

#include "support/host_timeline.h"

namespace gpuscope::testing {
namespace {

using analysis::StepSource;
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

  void RunAndWait(int64_t ns) {
    host_.Kernel(ns);
    host_.Block();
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

std::vector<int64_t> TimesMs(const analysis::Steps& steps) {
  std::vector<int64_t> times = TimesNs(steps);
  for (int64_t& time : times) time /= kMs;
  return times;
}

TEST_F(StepsOf, TheOutermostRepeatingScopeWithMostOfTheWorkAreTimedOnTheGpu) {
  RunNestedLoops();
  const analysis::Steps steps = Find();
  EXPECT_EQ(steps.origin.name, "step");
  EXPECT_THAT(TimesNs(steps), ElementsAre(2 * kMs, 2 * kMs, 2 * kMs, 2 * kMs));
}

TEST_F(StepsOf, ScopesWithSizesInTheirNamesAreOneLoop) {
  for (const int batch : {3, 3, 4, 0, 5, 3, 0, 4}) {
    host_.Scope(batch == 0 ? "step[EXTEND bs=1]" : "step[DECODE bs=" + std::to_string(batch) + "]",
                [&] { RunAndWait(batch == 0 ? 9 * kMs : batch * kMs); });
  }
  EXPECT_THAT(TimesMs(Find()), ElementsAre(3, 3, 4, 9, 5, 3, 9, 4));
}

TEST_F(StepsOf, AServerIncludeThePrefillsThatItRunsInPlaceOfADecode) {
  for (int i = 0; i < 12; ++i) {
    const bool is_prefill = i % 6 == 3;
    host_.Scope(is_prefill ? "prefill" : "decode",
                [&] { RunAndWait(is_prefill ? 5 * kMs : 2 * kMs); });
  }
  builder_.Scope("request", kMs, 25 * kMs, 1).kind = pb::SCOPE_RANGE;
  builder_.Scope("request", 2 * kMs, 40 * kMs, 1).kind = pb::SCOPE_RANGE;
  const analysis::Steps steps = Find();
  EXPECT_EQ(steps.origin.other_scope, "prefill");
  EXPECT_THAT(TimesMs(steps), ElementsAre(2, 2, 2, 5, 2, 2, 2, 2, 2, 5, 2, 2));
}

TEST_F(StepsOf, ANamedPathComeFirst) {
  RunNestedLoops();
  const analysis::Steps steps = Find("step/layer ");
  EXPECT_EQ(steps.all.size(), 8U);
  EXPECT_THAT(TimesNs(steps), Each(kMs));
}

TEST_F(StepsOf, AnOperatorAreNotMarkedByIt) {
  for (int i = 0; i < 5; ++i) {
    host_.Scope("aten::mm", [&] { host_.Kernel(kMs); });
    format::Records& records = builder_.records;
    records.scopes.back().site =
        records.sites.Intern({records.strings.Intern("aten::mm"), 0, 0, 0, pb::SITE_OPERATOR});
  }
  EXPECT_EQ(Find().origin.source, StepSource::kRepeats);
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

TEST_F(StepsOf, ATraceThatEndsBeforeTheirWorkAreNotWhole) {
  host_.Steps(3, [&] { host_.Kernel(kMs); });
  builder_.records.operations.pop_back();
  const analysis::Steps steps = Find();
  EXPECT_TRUE(steps.all.at(1).whole);
  EXPECT_FALSE(steps.all.at(2).whole);
}

TEST_F(StepsOf, ScopesSideBySideBeginWithTheFirstAndKeepThePausesBetweenThem) {
  for (int i = 0; i < 4; ++i) {
    host_.Scope("schedule", [&] { host_.Compute(i == 2 ? 60 * kMs : 2 * kMs); });
    host_.Scope("forward", [&] { RunAndWait(20 * kMs); });
    host_.Compute(i == 0 ? 5 * kMs : 0);
  }
  const analysis::Steps steps = Find();
  EXPECT_EQ(steps.origin.name, "forward");
  EXPECT_THAT(TimesMs(steps), ElementsAre(27, 22, 80, 22));
}

TEST_F(StepsOf, ScopesThatEachLaunchAThirdAreStillMarked) {
  for (int i = 0; i < 5; ++i) {
    for (const char* name : {"encode", "decode", "filter"})
      host_.Scope(name, [&] { RunAndWait(kMs); });
  }
  EXPECT_THAT(TimesMs(Find()), ElementsAre(3, 3, 3, 3, 3));
}

TEST_F(StepsOf, RequestsAreTheScopesInsideThemThatAreNamedAsSteps) {
  for (int i = 0; i < 3; ++i)
    host_.Scope("request", [&] { host_.Steps(5, [&] { RunAndWait(kMs); }); });
  EXPECT_EQ(Find().all.size(), 15U);
}

TEST_F(StepsOf, APassAreNotItsScopesWhateverTheirName) {
  for (int pass = 0; pass < 6; ++pass) {
    for (int i = 0; i < 4; ++i) host_.Scope("matmul", [&] { host_.Kernel(kMs); });
    host_.Kernel(kMs, "sample");
    host_.Block();
  }
  EXPECT_THAT(TimesMs(Find()), ElementsAre(5, 5, 5, 5, 5, 5));
}

TEST_F(StepsOf, AScopeStayStepsIfOnlyEveryFourthWaits) {
  for (int i = 0; i < 24; ++i) {
    host_.Scope("decode", [&] { host_.Kernel(kMs); });
    if (i % 4 == 3) host_.Download(pb::MEMORY_PAGEABLE, kUs);
  }
  EXPECT_EQ(Find().all.size(), 24U);
}

TEST_F(StepsOf, AGraphedDecodeAreNotTheLayersOfItsPrefill) {
  for (int i = 0; i < 12; ++i) host_.Scope("layer", [&] { host_.Kernel(4 * kMs); });
  host_.Block();
  for (int token = 0; token < 8; ++token) {
    host_.Graph({{"decode", kMs}});
    host_.Block();
  }
  EXPECT_THAT(TimesMs(Find()), ElementsAre(48, 1, 1, 1, 1, 1, 1, 1, 1));
}

TEST_F(StepsOf, ASchedulerTakeInWhatItsLauncherRunsLater) {
  HostTimeline scheduler(builder_, 2);
  for (int i = 0; i < 6; ++i) {
    scheduler.now_ns = host_.now_ns;
    scheduler.Scope("schedule", [&] { scheduler.Compute(kMs); });
    host_.now_ns = scheduler.now_ns;
    for (int layer = 0; layer < 4; ++layer) host_.Scope("layer", [&] { host_.Kernel(kMs); });
    host_.Block();
  }
  const analysis::Steps steps = Find();
  EXPECT_EQ(steps.origin.name, "schedule");
  EXPECT_THAT(TimesMs(steps), ElementsAre(5, 5, 5, 5, 5, 5));
}

TEST_F(StepsOf, APoolWhoseThreadsTakeTurnsFormOneLoop) {
  int64_t now_ns = kMs;
  for (uint32_t i = 0; i < 9; ++i) {
    HostTimeline worker(builder_, 10 + i % 3);
    worker.now_ns = now_ns;
    worker.Steps(1, [&] {
      worker.Kernel(4 * kMs);
      worker.Block();
    });
    now_ns = worker.now_ns;
  }
  EXPECT_THAT(TimesMs(Find()), Each(4));
}

TEST_F(StepsOf, AServerLeaveOutTheTimeBetweenRequestsButNotAPauseWithinOne) {
  for (int request = 0; request < 3; ++request) {
    const int64_t start_ns = host_.now_ns;
    for (int token = 0; token < 3; ++token) {
      host_.Steps(1, [&] { RunAndWait(10 * kMs); });
      host_.Compute(request == 1 && token == 0 ? 30 * kMs : 0);
    }
    builder_.Scope("request", start_ns, host_.now_ns).kind = pb::SCOPE_RANGE;
    host_.Compute(500 * kMs);
  }
  const analysis::Steps steps = Find();
  EXPECT_THAT(TimesMs(steps), ElementsAre(10, 10, 10, 40, 10, 10, 10, 10, 10));
  EXPECT_EQ(steps.waiting.total_ns(), 1000 * kMs);
  EXPECT_EQ(steps.steady_ns / kMs, 120);
}

TEST_F(StepsOf, AServerLeaveOutAScopeThatIsNamedAsIdle) {
  host_.Steps(4, [&] {
    host_.Scope("wait_for_request", [&] { host_.Compute(host_.gpu_free_ns == 0 ? 0 : 70 * kMs); });
    RunAndWait(10 * kMs);
  });
  EXPECT_THAT(TimesMs(Find()), ElementsAre(10, 10, 10, 10));
}

}  // namespace
}  // namespace gpuscope::testing
