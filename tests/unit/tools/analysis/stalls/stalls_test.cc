#include "tools/analysis/stalls/stalls.h"

#include <gmock/gmock.h>

#include <numeric>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "support/findings.h"
#include "support/host_timeline.h"
#include "support/random_chunk.h"
#include "tools/analysis/idle/devices.h"
#include "tools/import/cut.h"

namespace gpuscope::testing {
namespace {

using analysis::IdleCause;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int64_t kCallNs = HostTimeline::kCallNs;

std::string Row(absl::string_view kind, absl::string_view scope, int count, int64_t gain_ns,
                uint32_t line = 0) {
  return absl::StrCat(kind, " in ", scope, " x", count, " gains ", gain_ns, " at ", line);
}

class Stalls : public ::testing::Test {
 protected:
  std::vector<std::string> Found() {
    const model::Trace trace = builder_.Build();
    const analysis::AnalysisContext context(trace);
    devices_ = analysis::MeasureDevices(context);
    std::vector<std::string> rows;
    for (const analysis::Finding& finding : analysis::FindStalls(context)) {
      rows.push_back(Row(KindOf(finding), finding.scope, static_cast<int>(finding.count),
                         finding.gain_ns.value_or(-1),
                         finding.stack.empty() ? 0 : finding.stack[0].line));
    }
    return rows;
  }
  int64_t IdleNs(IdleCause cause) const {
    return devices_.at(0).idle_ns[static_cast<size_t>(cause)];
  }

  TraceBuilder builder_;
  HostTimeline host_{builder_};
  std::vector<analysis::DeviceStats> devices_;
};

TEST_F(Stalls, AHostThatKeepsItsLeadHasNone) {
  host_.Steps(20, [&] {
    host_.Compute(kMs);
    host_.Kernel(2 * kMs);
  });
  host_.Block();
  EXPECT_THAT(Found(), IsEmpty());
}

TEST_F(Stalls, ALongWaitCostsOnlyTheIdleTimeAfterIt) {
  host_.Steps(10, [&] {
    host_.Kernel(76 * kMs);
    host_.Block("cudaDeviceSynchronize", 0, 10);
    host_.Kernel(6 * kMs);
    host_.Block("cudaStreamSynchronize", 0, 20);
    host_.Compute(4 * kMs);
    host_.Kernel(kMs);
  });
  EXPECT_THAT(Found(), ElementsAre(Row("sync_stall", "step", 10, 10 * (4 * kMs + kCallNs), 20)));
}

TEST_F(Stalls, EachKnowsItsWorstInstance) {
  int step = 0;
  host_.Steps(10, [&] {
    ++step;
    host_.Kernel(20 * kMs);
    host_.Call("cudaFree", HostTimeline::kLatencyNs);  // ends the credit of the step before
    host_.Scope("prepare", [&] { host_.Compute((step == 4 ? 29 : 25) * kMs); });
    host_.Kernel(20 * kMs);
    host_.Block();
    host_.Compute((step == 7 ? 12 : 10) * kMs);
  });
  const model::Trace trace = builder_.Build();
  const analysis::AnalysisContext context(trace);
  const std::vector<analysis::Finding> findings = analysis::FindStalls(context);
  ASSERT_EQ(findings.size(), 2U);
  const analysis::Occurrence sync = findings[0].worst.value();
  EXPECT_EQ(context.steps.call_step[sync.call], 6U);
  EXPECT_EQ(sync.start_ns, trace.records.calls[sync.call].end_ns());
  EXPECT_EQ(sync.duration_ns, 12 * kMs + kCallNs);
  EXPECT_EQ(KindOf(findings[1]), "host_gap");
  EXPECT_EQ(findings[1].worst.value().duration_ns, 9 * kMs + kCallNs);
  EXPECT_EQ(findings[1].worst.value().device, 0U);
}

TEST_F(Stalls, IdleTimeBeyondTheCreditIsTheHostsOwn) {
  host_.Steps(10, [&] {
    host_.Kernel(kMs);
    host_.Block();
    host_.Scope("sample", [&] { host_.Compute(5 * kMs); });
    host_.Kernel(2 * kUs);
    host_.Compute(4 * kUs);
  });
  // The launches themselves are too little to report.
  EXPECT_THAT(Found(), ElementsAre(Row("host_gap", "step/sample", 10, 40 * kMs),
                                   Row("sync_stall", "step", 10, 10 * kMs)));
}

TEST_F(Stalls, UnspentCreditPassesToTheNextBlockingCallOfTheStep) {
  host_.Steps(10, [&] {
    host_.Kernel(10 * kMs);
    host_.Block("cudaDeviceSynchronize", 0, 10);
    host_.Block("cudaStreamSynchronize", kUs, 20);
    host_.Compute(3 * kMs);
    host_.Kernel(kMs);
  });
  EXPECT_THAT(Found(),
              ElementsAre(Row("sync_stall", "step", 10, 10 * (kUs + 3 * kMs + kCallNs), 20)));
}

TEST_F(Stalls, CreditDoesNotPassToAnotherStep) {
  host_.Steps(10, [&] {
    host_.Block("cudaStreamSynchronize", kUs, 20);
    host_.Scope("prepare", [&] { host_.Compute(3 * kMs); });
    host_.Kernel(10 * kMs);
    host_.Block("cudaDeviceSynchronize", 0, 10);
  });
  EXPECT_THAT(Found(), ElementsAre(Row("host_gap", "step/prepare", 9, 27 * kMs)));
}

TEST_F(Stalls, HiddenWaitsAreNamedForWhatTheyAre) {
  host_.Steps(10, [&] {
    host_.Kernel(5 * kMs);
    host_.Download(pb::MEMORY_PAGEABLE, kUs, 1);
    host_.Compute(3 * kMs);
    host_.Kernel(5 * kMs);
    host_.Download(pb::MEMORY_PINNED, kUs, 2);
    host_.Compute(2 * kMs);
    host_.Kernel(5 * kMs);
    host_.Block("cudaFree", kMs, 3);
    host_.Kernel(kMs);
  });
  EXPECT_THAT(Found(), ElementsAre(Row("pageable_copy", "step", 10, 10 * (3 * kMs + kCallNs), 1),
                                   Row("sync_stall", "step", 10, 10 * (2 * kMs + kCallNs), 2),
                                   Row("alloc_in_loop", "step", 10, 10 * (kMs + kCallNs), 3)));
  EXPECT_EQ(IdleNs(IdleCause::kAllocation), 10 * kMs);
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
  EXPECT_EQ(devices_[0].steady_idle_ns[static_cast<size_t>(IdleCause::kHostCode)], 0);
}

TEST_F(Stalls, ManyShortGapsAreOneFindingAtTheScopeThatTheyShare) {
  host_.Steps(5, [&] {
    host_.Scope("layers", [&] {
      for (const char* name : {"attention", "mlp"}) {
        host_.Scope(name, [&] {
          for (int i = 0; i < 10; ++i) {
            host_.Compute(45 * kUs);
            host_.Kernel(8 * kUs);
          }
        });
      }
    });
  });
  EXPECT_THAT(Found(), ElementsAre(Row("launch_bound", "step/layers", 99, 99 * (40 * kUs))));
  EXPECT_EQ(IdleNs(IdleCause::kLaunchLatency), 99 * HostTimeline::kLatencyNs);
  EXPECT_EQ(IdleNs(IdleCause::kLaunching), 99 * kCallNs);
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
  EXPECT_EQ(IdleNs(IdleCause::kWaitingForWork), 450 * kMs);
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
  EXPECT_THAT(Found(), ElementsAre(Row("sync_stall", "", 10, 10 * (2 * kMs + kCallNs), 2),
                                   Row("sync_stall", "", 10, 10 * (kMs + kCallNs), 1)));
}

TEST_F(Stalls, ACallWhoseStackWasNotTakenJoinsItsSite) {
  uint32_t step = 0;
  host_.Steps(10, [&] {
    host_.Kernel(5 * kMs);
    host_.Block("cudaStreamSynchronize", 0, step++ == 4 ? 7 : 0);
    host_.Compute(kMs);
    host_.Kernel(kMs);
  });
  EXPECT_THAT(Found(), ElementsAre(Row("sync_stall", "step", 10, 10 * (kMs + kCallNs), 7)));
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
  EXPECT_THAT(Found(), ElementsAre(Row("sync_stall", "step", 20, 10 * (kMs + kCallNs))));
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

// The second device has 1 ms to spare in each step of 10, in work whose launch was not recorded.
void FeedABusierDevice(TraceBuilder& builder, HostTimeline& host,
                       const std::function<void()>& step) {
  HostTimeline busier(builder, 1, 1);
  host.Steps(10, [&] {
    const int64_t start_ns = busier.now_ns = host.now_ns;
    busier.Kernel(kUs);
    builder.records.operations.push_back(
        {{start_ns + kMs, 9 * kMs - kUs}, 0, 0, builder.records.operations.back().shape});
    host.now_ns = busier.now_ns;
    step();
    host.now_ns = start_ns + 10 * kMs;
  });
}

TEST_F(Stalls, WorkWithNoLaunchLeavesADeviceLessToSpare) {
  FeedABusierDevice(builder_, host_, [&] {
    host_.Kernel(5 * kMs);
    host_.Block();
  });
  EXPECT_THAT(Found(), ElementsAre(Row("sync_stall", "step", 10, 10 * kMs)));
}

TEST_F(Stalls, AMessageQuotesTheGainAfterItsCeiling) {
  FeedABusierDevice(builder_, host_, [&] {
    host_.Kernel(3 * kMs);
    host_.Block();
    for (int i = 0; i < 20; ++i) {
      host_.Compute(250 * kUs);
      host_.Kernel(kUs);
    }
  });
  const model::Trace trace = builder_.Build();
  std::map<std::string, std::string> messages;
  for (const analysis::Finding& finding : analysis::FindStalls(analysis::AnalysisContext(trace))) {
    EXPECT_EQ(finding.gain_ns, 10 * kMs);
    const int64_t each_ns = 10 * kMs / static_cast<int64_t>(finding.count);
    EXPECT_THAT(MessageOf(finding), ::testing::HasSubstr(" " + base::FormatDuration(each_ns)));
    messages[KindOf(finding)] = MessageOf(finding);
  }
  EXPECT_THAT(messages["sync_stall"], ::testing::HasSubstr("idle for 1.00 ms"));
  EXPECT_THAT(messages["launch_bound"], ::testing::HasSubstr("which cost"));
}

TEST_F(Stalls, OfTooManyDevicesTheIdlestAreExaminedAndTheRestCounted) {
  for (uint32_t device = 0; device < 260; ++device) {
    HostTimeline host(builder_, 1 + device, device);
    host.Steps(4, [&] {
      host.Kernel(5 * kMs);
      host.Block();
      host.Compute(device == 259 ? kMs : kUs);
      host.Kernel(kMs);
    });
  }
  EXPECT_THAT(Found(), ElementsAre(::testing::StartsWith("sync_stall in step"),
                                   Row("too_many_devices", "", 4, -1)));
}

TEST(StallsOfACut, GapsAfterAWaitThatWasCutAwayAreNotTheHostsPace) {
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
    std::vector<std::string> kinds;
    for (const analysis::Finding& finding :
         analysis::FindStalls(analysis::AnalysisContext(trace))) {
      kinds.push_back(KindOf(finding));
    }
    return kinds;
  };
  for (int64_t from_ns = 0; from_ns < 7 * kMs; from_ns += 130 * kUs) {
    EXPECT_THAT(kinds_from(from_ns), ElementsAre("sync_stall")) << from_ns;
  }
}

TEST_F(Stalls, AGapWithLostRecordsOrNoLaunchIsUnknown) {
  host_.Steps(10, [&] {
    host_.Kernel(kMs);
    host_.Compute(9 * kMs);
    builder_.records.losses.push_back(
        {{host_.now_ns - kMs, 1}, 1, builder_.records.strings.Intern("invalid_timestamps")});
  });
  builder_.Kernel(0, host_.now_ns + kMs, host_.now_ns + 2 * kMs);
  EXPECT_THAT(Found(), IsEmpty());
  EXPECT_EQ(IdleNs(IdleCause::kUnknown), devices_[0].span_ns - devices_[0].busy_ns);
}

TEST_F(Stalls, AWholeCaptureIsGraphBuilding) {
  host_.Steps(2, [&] {
    host_.Kernel(kUs);
    host_.Compute(kMs);
    host_.Call("cudaStreamBeginCapture", kUs);
    host_.Call("cudaLaunchKernel", kUs);
    host_.Compute(kMs);
    host_.Call("cudaStreamEndCapture", kUs);
    host_.Call("cudaGraphInstantiate", kMs);
    host_.Kernel(kUs);
  });
  Found();
  EXPECT_EQ(IdleNs(IdleCause::kGraphBuilding), 2 * (2 * kMs + 3 * kUs));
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
  EXPECT_EQ(IdleNs(IdleCause::kOtherStream), 9 * kMs);
  EXPECT_EQ(IdleNs(IdleCause::kLaunchLatency), 3 * kUs);
}

TEST(IdleCauses, AddUpToTheIdleTimeOfAnyTrace) {
  int64_t max_idle_ns = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    model::MemoryLedger ledger;
    const model::Trace trace = model::BuildTrace({}, RandomChunk(seed, 30).records, {}, ledger);
    for (const analysis::DeviceStats& device :
         analysis::MeasureDevices(analysis::AnalysisContext(trace))) {
      const int64_t idle_ns = device.span_ns - device.busy_ns;
      ASSERT_EQ(std::accumulate(device.idle_ns.begin(), device.idle_ns.end(), int64_t{0}), idle_ns)
          << seed;
      max_idle_ns = std::max(max_idle_ns, idle_ns);
    }
  }
  EXPECT_GT(max_idle_ns, 0);
}

}  // namespace
}  // namespace gpuscope::testing
