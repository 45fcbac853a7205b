#include "tools/analysis/findings/ranking.h"

#include <gmock/gmock.h>

#include <functional>

#include "support/findings.h"
#include "support/host_timeline.h"
#include "support/program_builder.h"
#include "tools/analysis/summary.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

template <class... Traces>
std::vector<analysis::Finding> FindingsOfTraces(const Traces&... traces) {
  analysis::SummaryBuilder builder;
  (builder.Add("trace", traces), ...);
  return builder.Finish().findings;
}

model::Trace LoopOf(int steps, const std::function<void(HostTimeline&)>& step) {
  TraceBuilder builder;
  HostTimeline host(builder);
  host.Steps(steps, [&] { step(host); });
  return builder.Build();
}

// Each step waits at `line`, and then leaves the GPU idle for `idle_ns`.
model::Trace StallingLoop(int steps, int64_t idle_ns, uint32_t line) {
  return LoopOf(steps, [&](HostTimeline& host) {
    host.Kernel(20 * kMs);
    host.Block("cudaStreamSynchronize", 0, line);
    host.Compute(idle_ns);
  });
}

MATCHER_P(IsAbout, call, "") { return ::testing::Value(MessageOf(arg), StartsWith(call)); }

TEST(FindingIds, TwoCallsWithTheSameAdviceAndNoStackAreTwoFindings) {
  const auto waits = FindingsOfTraces(LoopOf(20, [](HostTimeline& host) {
    for (const char* wait : {"cudaStreamSynchronize", "cudaEventSynchronize"}) {
      host.Kernel(5 * kMs);
      host.Block(wait);
      host.Compute(2 * kMs);
    }
  }));
  EXPECT_THAT(waits, UnorderedElementsAre(IsAbout("cudaStreamSynchronize"),
                                          IsAbout("cudaEventSynchronize")));
}

TEST(FindingIds, GapsNearOneLineAreOneFindingWhoeverCalledIt) {
  TraceBuilder builder;
  HostTimeline host(builder);
  format::Records& records = builder.records;
  for (int i = 0; i < 20; ++i) {
    host.Compute(10 * kMs);
    host.Call("cudaStreamSynchronize", 0, 7);
    format::Stack frame = records.stacks[records.call_stacks.back().stack];
    format::Stack caller = frame;
    caller.line = 20 + i % 2;
    frame.caller = records.stacks.Intern(caller);
    records.call_stacks.back().stack = records.stacks.Intern(frame);
    host.Kernel(kMs);
  }
  const auto findings = FindingsOfTraces(builder.Build());
  ASSERT_THAT(findings, SizeIs(1));
  EXPECT_EQ(KindOf(findings[0]), "host_gap");
  EXPECT_EQ(findings[0].count, 19U);
}

TEST(FindingIds, ASlowLaunchOnAnIdleGpuAndOnABusyOneAreTwoFaults) {
  const auto id = [](int64_t gpu_idle_ns) {
    analysis::evidence::SlowPart slow;
    slow.part.name = "cudaLaunchKernel";
    slow.part.role = cuda_api::CallRole::kLaunch;
    slow.part.ns = kMs;
    slow.part.gpu_idle_ns = gpu_idle_ns;
    return analysis::WithIds({{analysis::FindingKind::kSlowStep, slow}}).at(0).id;
  };
  EXPECT_NE(id(0), id(kMs));
}

TEST(FindingIds, OfTheSameHangInSeveralProcessesTheLongestIsShown) {
  std::vector<analysis::Finding> hangs;
  for (const int64_t blocked_ns : {2'000 * kMs, 200'000 * kMs}) {
    analysis::Hang hang;
    hang.until_ns = 300'000 * kMs;
    analysis::HungThread& thread = hang.threads.emplace_back();
    thread.call = "cudaDeviceSynchronize";
    thread.blocked_ns = blocked_ns;
    hangs.push_back(analysis::WithIds({analysis::HangFinding({}, hang)}).at(0));
    hangs.back().process = static_cast<uint32_t>(hangs.size() - 1);
  }
  EXPECT_THAT(analysis::RankFindings(hangs), ElementsAre(Field(&analysis::Finding::process, 1U)));
}

TEST(FindingIds, FollowTheFaultAndNotItsFigures) {
  const auto id = [](const model::Trace& trace) { return FindingsOfTraces(trace).at(0).id; };
  EXPECT_EQ(id(StallingLoop(10, 4 * kMs, 7)), id(StallingLoop(30, 9 * kMs, 7)));
  EXPECT_NE(id(StallingLoop(10, 4 * kMs, 7)), id(StallingLoop(10, 4 * kMs, 8)));
}

// Users keep lists of ids. This one is FNV-1a of "step\0Serve at server.cc:7\0cudaFree".
TEST(FindingIds, AreTheSameInEveryRelease) {
  analysis::evidence::BlockingCall blocking;
  blocking.call = "cudaFree";
  analysis::Finding finding(analysis::FindingKind::kAllocInLoop, blocking);
  finding.scope = "step";
  finding.stack = {{"Serve", "/any/folder/server.cc", 7, "/bin/server", 0x1234}};
  EXPECT_EQ(analysis::WithIds({finding}).at(0).id, "alloc_in_loop-6d5525de41a51ec0");
}

TEST(FindingIds, FaultsOfOneDetectorThatLookAlikeAreAllKept) {
  const analysis::Finding gap(analysis::FindingKind::kHostGap, analysis::evidence::HostCode{});
  const auto ranked = analysis::RankFindings(analysis::WithIds({gap, gap}));
  ASSERT_THAT(ranked, SizeIs(2));
  EXPECT_EQ(ranked[1].id, ranked[0].id + "-2");
}

TEST(FindingIds, AStallOfSeveralProcessesIsShownOnceAtItsWorst) {
  const auto findings = FindingsOfTraces(StallingLoop(10, 4 * kMs, 7), StallingLoop(10, 9 * kMs, 7),
                                         StallingLoop(10, 5 * kMs, 8));
  ASSERT_THAT(findings, SizeIs(2));
  EXPECT_EQ(findings[0].process, 1U);
  EXPECT_THAT(findings[0].other_processes, ElementsAre(0));
  EXPECT_EQ(findings[1].process, 2U);
  EXPECT_THAT(findings[1].other_processes, IsEmpty());
}

TEST(FindingIds, ALeakOfSeveralProcessesIsShownOnceAtItsWorst) {
  std::vector<analysis::Finding> leaks;
  for (const int64_t held_bytes : {2 * kMiB, kMiB, 8 * kMiB, 3 * kMiB}) {
    analysis::evidence::LiveAllocations live;
    live.held_bytes = held_bytes;
    leaks.push_back(analysis::WithIds({{analysis::FindingKind::kMemoryGrowth, live}}).at(0));
    leaks.back().process = static_cast<uint32_t>(leaks.size() - 1);
  }
  const auto ranked = analysis::RankFindings(leaks);
  ASSERT_THAT(ranked, ElementsAre(Field(&analysis::Finding::process, 2U)));
  EXPECT_THAT(ranked[0].other_processes, UnorderedElementsAre(0, 1, 3));
}

}  // namespace
}  // namespace gpuscope::testing
