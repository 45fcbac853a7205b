// Each program is played out with its fault and with the fault cured. The difference between the
// two runs is the gain that the finding must predict.
#include "tools/analysis/stalls/stalls.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "support/findings.h"
#include "support/host_timeline.h"
#include "tools/import/cut.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::string Row(absl::string_view kind, absl::string_view scope, uint64_t count,
                uint32_t line = 0) {
  return absl::StrCat(kind, " in ", scope, " x", count, " at ", line);
}

class Stalls : public ::testing::Test {
 protected:
  // One step of a program. `cured` is the number of the fault to leave out, or 0 for none.
  using StepWithFaults = std::function<void(HostTimeline& host, int cured)>;
  static constexpr int kSteps = 40;

  std::vector<std::string> Found() {
    const model::Trace trace = builder_.Build();
    const analysis::AnalysisContext context(trace);
    findings_ = analysis::FindStalls(analysis::Pricer(context), analysis::StepExplainer(context));
    std::vector<std::string> rows;
    rows.reserve(findings_.size());
    for (const analysis::Finding& finding : findings_) {
      rows.push_back(Row(KindOf(finding), finding.scope, finding.count,
                         finding.stack.empty() ? 0 : finding.stack[0].line));
    }
    return rows;
  }

  static int64_t RunNs(const StepWithFaults& step, int cured) {
    TraceBuilder builder;
    HostTimeline host(builder);
    host.Steps(kSteps, [&] { step(host, cured); });
    return std::max(host.now_ns, host.gpu_free_ns);
  }

  // Also checks that the Nth finding gains what curing the Nth fault saves.
  std::vector<std::string> FoundIn(const StepWithFaults& step) {
    host_.Steps(kSteps, [&] { step(host_, 0); });
    std::vector<std::string> rows = Found();
    for (size_t i = 0; i < findings_.size(); ++i) {
      const auto saved_ns =
          static_cast<double>(RunNs(step, 0) - RunNs(step, static_cast<int>(i + 1)));
      EXPECT_NEAR(static_cast<double>(findings_[i].gain_ns().value_or(0)), saved_ns,
                  0.03 * saved_ns)
          << rows[i];
    }
    return rows;
  }

  TraceBuilder builder_;
  HostTimeline host_{builder_};
  std::vector<analysis::Finding> findings_;
};

TEST_F(Stalls, AHostThatKeepsItsLeadHasNone) {
  host_.Steps(20, [&] {
    host_.Compute(kMs);
    host_.Kernel(2 * kMs);
  });
  host_.Block();
  EXPECT_THAT(Found(), IsEmpty());
}

TEST_F(Stalls, ALongWaitThatHidesNoHostCodeIsNotBlamed) {
  const auto step = [](HostTimeline& host, int cured) {
    host.Kernel(76 * kMs);
    host.Block("cudaDeviceSynchronize", 0, 10);
    host.Kernel(6 * kMs);
    if (cured != 1) host.Block("cudaStreamSynchronize", 0, 20);
    host.Compute(4 * kMs);
    host.Kernel(kMs);
  };
  EXPECT_THAT(FoundIn(step), ElementsAre(Row("sync_stall", "step", kSteps, 20)));
}

TEST_F(Stalls, HostCodeThatNoWorkCouldHideIsAGapBesideTheWait) {
  const auto step = [](HostTimeline& host, int cured) {
    host.Kernel(kMs);
    if (cured != 2) host.Block();
    host.Scope("sample", [&] { host.Compute(cured == 1 ? 0 : 5 * kMs); });
  };
  EXPECT_THAT(FoundIn(step), ElementsAre(Row("host_gap", "step/sample", kSteps),
                                         Row("sync_stall", "step", kSteps)));
}

TEST_F(Stalls, TwoWaitsInARowAreOneFindingAtTheOneThatBlocks) {
  const auto step = [](HostTimeline& host, int cured) {
    host.Kernel(10 * kMs);
    if (cured != 1) {
      host.Block("cudaDeviceSynchronize", 0, 10);
      host.Block("cudaStreamSynchronize", kUs, 20);
    }
    host.Compute(3 * kMs);
    host.Kernel(kMs);
  };
  ASSERT_THAT(FoundIn(step), ElementsAre(Row("sync_stall", "step", kSteps, 10)));
  EXPECT_THAT(MessageOf(findings_[0]), ::testing::HasSubstr("model.cu:20"));
}

TEST_F(Stalls, HiddenWaitsAreNamedForWhatTheyAre) {
  const auto step = [](HostTimeline& host, int cured) {
    host.Kernel(5 * kMs);
    if (cured != 1) host.Download(pb::MEMORY_PAGEABLE, kUs, 1);
    host.Compute(3 * kMs);
    host.Kernel(5 * kMs);
    if (cured != 2) host.Download(pb::MEMORY_PINNED, kUs, 2);
    host.Compute(2 * kMs);
    host.Kernel(5 * kMs);
    if (cured != 3) host.Block("cudaFree", kMs, 3);
    host.Kernel(kMs);
  };
  EXPECT_THAT(FoundIn(step), ElementsAre(Row("pageable_copy", "step", kSteps, 1),
                                         Row("sync_stall", "step", kSteps, 2),
                                         Row("alloc_in_loop", "step", kSteps, 3)));
}

TEST_F(Stalls, AnyNumberOfWaitsInARowAreOneFinding) {
  const auto step = [](HostTimeline& host, int cured) {
    host.Kernel(6 * kMs);
    for (uint32_t line = 1; line <= 12 && cured != 1; ++line)
      host.Block("cudaStreamSynchronize", kUs, line);
    host.Compute(3 * kMs);
    host.Kernel(kUs);
  };
  EXPECT_THAT(FoundIn(step), ElementsAre(Row("sync_stall", "step", kSteps, 1)));
}

TEST_F(Stalls, AFaultInEachOfManyNumberedScopesIsOneFinding) {
  const auto step = [](HostTimeline& host, int cured) {
    for (int layer = 0; layer < 64; ++layer) {
      host.Scope(absl::StrCat("layer", layer), [&] {
        host.Compute(100 * kUs);
        host.Kernel(150 * kUs);
        if (cured != 1) host.Block();
      });
    }
  };
  EXPECT_THAT(FoundIn(step), ElementsAre(Row("sync_stall", "step", uint64_t{64} * kSteps)));
}

TEST_F(Stalls, ANeedlessCallIsBlamedAndNotTheWaitThatExposesIt) {
  const auto step = [](HostTimeline& host, int cured) {
    if (cured != 1) host.Call("cudaGetDeviceProperties", 2 * kMs, 1);
    host.Kernel(3 * kMs);
    host.Block("cudaStreamSynchronize", 0, 2);
  };
  EXPECT_THAT(FoundIn(step), ElementsAre(Row("slow_call", "step", kSteps, 1)));
}

TEST_F(Stalls, WorkBetweenPollsIsNoWait) {
  const auto step = [](HostTimeline& host, int cured) {
    host.Kernel(3 * kMs);
    host.Call("cudaEventQuery", kUs);
    if (cured != 1) host.Compute(9 * kMs);
    host.Call("cudaEventQuery", kUs);
    host.Call("cudaEventQuery", kUs);
  };
  EXPECT_THAT(FoundIn(step), ElementsAre(Row("host_gap", "step", kSteps)));
}

TEST_F(Stalls, APollThatADamagedTraceGivesAKernelIsNoWait) {
  host_.Steps(10, [&] {
    host_.Kernel(kMs);
    builder_.records.calls.back().name = builder_.records.strings.Intern("cudaEventQuery");
    for (int poll = 0; poll < 100; ++poll) host_.Call("cudaEventQuery", 11 * kUs);
  });
  EXPECT_THAT(Found(), ::testing::Not(::testing::Contains(::testing::StartsWith("sync_stall"))));
}

TEST_F(Stalls, LaunchesThatBlockAreNoticedEvenIfEveryKernelIsBrief) {
  const auto step = [](HostTimeline& host, int cured) {
    for (int kernel = 0; kernel < 50; ++kernel) {
      host.Compute(14 * kUs);
      host.Kernel(15 * kUs);
      if (cured != 1) host.ExtendCallUntilIdle();
    }
  };
  host_.Steps(kSteps, [&] { step(host_, 0); });
  ASSERT_THAT(Found(), ElementsAre(Row("blocking_launch", "step", uint64_t{50} * kSteps)));
  // Such a trace does not show when a launch would return, which is worth 1 us of the 17.
  const auto saved_ns = static_cast<double>(RunNs(step, 0) - RunNs(step, 1));
  EXPECT_NEAR(static_cast<double>(findings_[0].gain_ns().value_or(0)), saved_ns, 0.1 * saved_ns);
}

TEST_F(Stalls, ASlowFirstStepAndACallThatIsSlowOnceAreWarmUp) {
  int step = 0;
  host_.Steps(20, [&] {
    host_.Kernel(kMs);
    host_.Block();
    if (step == 0) host_.Compute(500 * kMs);
    host_.Call("cudaFree", step++ == 12 ? 100 * kMs : kUs);
    host_.Kernel(kMs);
  });
  EXPECT_THAT(Found(), IsEmpty());
}

TEST_F(Stalls, ManyShortGapsAreOneFindingAtTheScopeThatTheyShare) {
  const auto step = [](HostTimeline& host, int cured) {
    if (cured == 1) return host.Graph({20, {"k", 8 * kUs}});
    host.Scope("layers", [&] {
      for (const char* name : {"attention", "mlp"}) {
        host.Scope(name, [&] {
          for (int i = 0; i < 10; ++i) {
            host.Compute(45 * kUs);
            host.Kernel(8 * kUs);
          }
        });
      }
    });
  };
  EXPECT_THAT(FoundIn(step),
              ElementsAre(Row("launch_bound", "step/layers", uint64_t{20} * kSteps)));
}

TEST_F(Stalls, TimeWithNoScopeOpenIsWaitingForWork) {
  for (int request = 0; request < 10; ++request) {
    host_.Scope("request", [&] {
      host_.Kernel(5 * kMs);
      host_.Block();
    });
    host_.Compute(50 * kMs);
  }
  EXPECT_THAT(Found(), IsEmpty());
}

TEST_F(Stalls, WithNoScopesCallsAreGroupedByTheirSite) {
  for (int i = 0; i < 10; ++i) {
    for (const uint32_t line : {1, 2}) {
      host_.Kernel(5 * kMs);
      host_.Block("cudaStreamSynchronize", 0, line);
      host_.Compute(line * kMs);
    }
  }
  host_.Kernel(kMs);
  EXPECT_THAT(Found(), ElementsAre(Row("sync_stall", "", 10, 2), Row("sync_stall", "", 10, 1)));
}

TEST_F(Stalls, ACallWhoseStackWasNotTakenJoinsItsSite) {
  uint32_t step = 0;
  host_.Steps(10, [&] {
    host_.Kernel(5 * kMs);
    host_.Block("cudaStreamSynchronize", 0, step++ == 4 ? 7 : 0);
    host_.Compute(kMs);
    host_.Kernel(kMs);
  });
  EXPECT_THAT(Found(), ElementsAre(Row("sync_stall", "step", 10, 7)));
}

TEST_F(Stalls, DevicesThatIdleSideBySideDoNotAddUp) {
  HostTimeline second(builder_, 2, 1);
  for (HostTimeline* host : {&host_, &second}) {
    host->Steps(10, [&] {
      host->Kernel(5 * kMs);
      host->Block();
      host->Compute(kMs);
      host->Kernel(kMs);
    });
  }
  EXPECT_THAT(Found(), ElementsAre(Row("sync_stall", "step", 20)));
  // Either device alone would be done 10 ms sooner.
  EXPECT_NEAR(static_cast<double>(findings_.at(0).gain_ns().value_or(0)), 10 * kMs, 0.3 * kMs);
}

TEST_F(Stalls, WaitingForTheSlowerOfTwoDevicesIsNoFaultOfTheWait) {
  HostTimeline fast(builder_, 1, 1);
  host_.Steps(10, [&] {
    host_.Kernel(10 * kMs);
    fast.now_ns = host_.now_ns;
    fast.Kernel(kMs);
    host_.now_ns = fast.now_ns;
    host_.Block();
  });
  EXPECT_THAT(Found(), IsEmpty());
}

// One thread runs 5 ms on one device and then 5 ms on another, and waits for each.
void TakeTurns(TraceBuilder& builder, HostTimeline& host, bool passes_data) {
  HostTimeline second(builder, 1, 1);
  host.Steps(20, [&] {
    host.Kernel(5 * kMs);
    if (passes_data) host.Kernel(10 * kUs, "ncclDevKernel_SendRecv");
    host.Block("cudaStreamSynchronize", 0, 10);
    second.now_ns = host.now_ns;
    second.Kernel(5 * kMs);
    second.Block("cudaStreamSynchronize", 0, 20);
    host.now_ns = second.now_ns;
  });
}

TEST_F(Stalls, WaitsThatMakeUnrelatedDevicesTakeTurnsAreAFault) {
  TakeTurns(builder_, host_, /*passes_data=*/false);
  ASSERT_THAT(Found(), ::testing::Contains(::testing::StartsWith("sync_stall")));
  EXPECT_NEAR(static_cast<double>(findings_[0].gain_ns().value_or(0)), 100 * kMs, 6 * kMs);
}

TEST_F(Stalls, TheStagesOfOneModelHaveToTakeTurns) {
  TakeTurns(builder_, host_, /*passes_data=*/true);
  EXPECT_THAT(Found(), IsEmpty());
}

TEST_F(Stalls, EachOfManyDevicesIsExamined) {
  for (uint32_t device = 0; device < 260; ++device) {
    HostTimeline host(builder_, 1 + device, device);
    host.Steps(4, [&] {
      host.Kernel(5 * kMs);
      host.Block();
      host.Compute(kMs);
      host.Kernel(kMs);
    });
  }
  EXPECT_THAT(Found(), ElementsAre(Row("sync_stall", "step", uint64_t{4} * 260)));
}

TEST_F(Stalls, AGapWithLostRecordsOrNoLaunchIsNotBlamed) {
  host_.Steps(10, [&] {
    host_.Kernel(kMs);
    host_.Compute(9 * kMs);
    builder_.records.losses.push_back(
        {{host_.now_ns - kMs, 1}, 1, builder_.records.strings.Intern("invalid_timestamps")});
  });
  builder_.Kernel(0, host_.now_ns + kMs, host_.now_ns + 2 * kMs);
  EXPECT_THAT(Found(), IsEmpty());
}

TEST_F(Stalls, AStreamThatWaitsForAnotherDeviceIsNotLate) {
  HostTimeline second(builder_, 2, 1);
  second.Kernel(10 * kMs);
  host_.Kernel(kMs);
  builder_.records.syncs.push_back(
      {{}, host_.Call("cudaStreamWaitEvent", kUs), 0, 0, 1, pb::SYNC_STREAM_WAIT_EVENT});
  host_.gpu_free_ns = second.gpu_free_ns + 3 * kUs;
  host_.Kernel(kMs);
  EXPECT_THAT(Found(), IsEmpty());
}

TEST(StallsOfACut, AreThoseOfTheWholeTraceWhereverItBegins) {
  const auto kinds_from = [](int64_t from_ns) {
    TraceBuilder builder;
    HostTimeline host(builder);
    host.Steps(4, [&] {
      host.Kernel(2 * kMs);
      host.Block();
      for (int i = 0; i < 100; ++i) {
        host.Compute(5 * kUs);
        host.Kernel(kUs);
      }
    });
    model::Trace trace = builder.Build();
    trace.state.set_until_ns(host.now_ns);
    import::CutTrace(trace, {from_ns, format::kMaxTimeNs});
    const analysis::AnalysisContext context(trace);
    std::vector<std::string> kinds;
    for (const analysis::Finding& finding :
         analysis::FindStalls(analysis::Pricer(context), analysis::StepExplainer(context))) {
      kinds.push_back(KindOf(finding));
    }
    return kinds;
  };
  for (int64_t from_ns = 0; from_ns < 7 * kMs; from_ns += 130 * kUs) {
    EXPECT_THAT(kinds_from(from_ns), ::testing::UnorderedElementsAre("sync_stall", "launch_bound"))
        << from_ns;
  }
}

}  // namespace
}  // namespace gpuscope::testing
