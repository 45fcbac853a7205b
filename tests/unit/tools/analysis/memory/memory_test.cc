#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

#include "support/findings.h"
#include "support/program_builder.h"
#include "tools/analysis/memory/memory.h"
#include "tools/analysis/memory/trend.h"

namespace gpuscope::testing {
namespace {

using analysis::Finding;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class Memory : public ::testing::Test, protected ProgramBuilder {
 protected:
  format::MemoryEvent& Event(pb::MemoryKind kind, pb::MemoryAction action, uint64_t address,
                             int64_t bytes = 0) {
    format::MemoryEvent event;
    event.time_ns = now_ns + 1;
    event.kind = static_cast<uint8_t>(kind);
    event.action = static_cast<uint8_t>(action);
    event.address = address;
    event.bytes = bytes;
    if (kind == pb::MEMORY_TRACKED) {
      event.allocator = records.strings.Intern("arena");
      event.thread = thread;
      now_ns += kCallNs;
    } else {
      event.correlation = Call(action == pb::MEMORY_ALLOCATE ? "cudaMalloc" : "cudaFree");
    }
    return records.memory.emplace_back(event);
  }
  // A line of 0 stands for a stack that was not taken.
  uint64_t Allocate(int64_t bytes, uint32_t line = 0, pb::MemoryKind kind = pb::MEMORY_DEVICE) {
    const format::MemoryEvent& event = Event(kind, pb::MEMORY_ALLOCATE, next_address_, bytes);
    if (line != 0) records.call_stacks.push_back({event.time_ns, event.correlation, StackAt(line)});
    return std::exchange(next_address_, next_address_ + bytes);
  }
  void Free(uint64_t address) { Event(pb::MEMORY_DEVICE, pb::MEMORY_FREE, address); }

  void Steps(int count, const std::function<void(int)>& body) {
    for (int step = 0; step < count; ++step) {
      In("step", [&] {
        body(step);
        RunKernel(1'000'000);
      });
    }
  }

  std::vector<Finding> Measure() {
    const model::Trace trace = Finish();
    return analysis::MeasureMemory(analysis::AnalysisContext(trace), summary_);
  }
  Finding OnlyFinding() {
    const std::vector<Finding> findings = Measure();
    EXPECT_THAT(findings, SizeIs(1));
    return findings.at(0);
  }

  analysis::MemorySummary summary_;
  uint64_t next_address_ = 0x1000;
};

TEST_F(Memory, BlocksOfAnAllocatorLieInsideTheirBackingAndAreNotAdded) {
  const uint64_t first = Allocate(100);
  const uint64_t second = Allocate(200);
  records.memory.back().device = 1;
  Event(pb::MEMORY_TRACKED, pb::MEMORY_ALLOCATE, first + 10, 30);
  Event(pb::MEMORY_TRACKED, pb::MEMORY_ALLOCATE, second, 50);
  Event(pb::MEMORY_TRACKED, pb::MEMORY_ALLOCATE, second + 200, 7);
  Measure();
  std::vector<std::tuple<uint32_t, int, int, int64_t>> rows;
  rows.reserve(summary_.categories.size());
  for (const analysis::MemoryStats& stats : summary_.categories) {
    rows.emplace_back(stats.account.device, stats.account.kind, stats.backing, stats.account.bytes);
  }
  EXPECT_EQ(rows, (decltype(rows){{0, pb::MEMORY_DEVICE, pb::MEMORY_UNKNOWN, 100},
                                  {0, pb::MEMORY_TRACKED, pb::MEMORY_DEVICE, 30},
                                  {1, pb::MEMORY_DEVICE, pb::MEMORY_UNKNOWN, 200},
                                  {1, pb::MEMORY_TRACKED, pb::MEMORY_DEVICE, 50},
                                  {format::kNoId, pb::MEMORY_TRACKED, pb::MEMORY_UNKNOWN, 7}}));
  ASSERT_THAT(summary_.devices, SizeIs(2));
  EXPECT_EQ(summary_.devices[0].peak_bytes, 100);
  EXPECT_EQ(summary_.devices[1].peak_bytes, 200);
}

TEST_F(Memory, BlocksAreFoundInMappedMemory) {
  Event(pb::MEMORY_VMM, pb::MEMORY_ALLOCATE, 0, 4096).handle = 5;
  Event(pb::MEMORY_VMM, pb::MEMORY_MAP, 0x8000, 4096).handle = 5;
  Event(pb::MEMORY_TRACKED, pb::MEMORY_ALLOCATE, 0x8100, 64);
  Measure();
  ASSERT_THAT(summary_.categories, SizeIs(2));
  EXPECT_EQ(summary_.categories[1].backing, pb::MEMORY_VMM);
}

TEST_F(Memory, APoolCountsAtItsSizeAndTheRestOfWhatIsUsedIsUnexplained) {
  const uint64_t plain = Allocate(10 * kMiB);
  Allocate(3 * kMiB, 0, pb::MEMORY_STREAM_ORDERED);
  records.memory.back().pool_bytes = 32 * kMiB;
  Sample(542 * kMiB);
  Sample(9000 * kMiB, /*device_wide=*/true);
  Free(plain);
  Sample(532 * kMiB);
  Measure();
  ASSERT_THAT(summary_.devices, SizeIs(1));
  const analysis::DeviceMemory& device = summary_.devices[0];
  EXPECT_EQ(device.peak_bytes, 42 * kMiB);
  EXPECT_EQ(device.live_bytes, 32 * kMiB);
  EXPECT_EQ(device.used_peak_bytes, 542 * kMiB);
  EXPECT_EQ(device.unexplained_bytes, 500 * kMiB);
  EXPECT_FALSE(device.device_wide);
  EXPECT_EQ(summary_.categories[1].peak_bytes, 3 * kMiB);
  EXPECT_EQ(summary_.categories[1].pool_peak_bytes, 32 * kMiB);
}

TEST_F(Memory, AFrameworksAllocatorBringsItsDeviceAndPool) {
  format::MemoryEvent& event = Event(pb::MEMORY_TRACKED, pb::MEMORY_ALLOCATE, 0x100, 512);
  event.device = 3;
  event.pool_bytes = 2 * kMiB;
  Measure();
  ASSERT_THAT(summary_.devices, SizeIs(1));
  EXPECT_EQ(summary_.devices[0].device, 3U);
  EXPECT_EQ(summary_.devices[0].peak_bytes, 2 * kMiB);
}

TEST_F(Memory, HoldersAreByScopeAndStackAndBorrowAStackThatWasNotTaken) {
  uint64_t scratch = 0;
  In("load", [&] {
    scratch = Allocate(1000, 11);
    Allocate(30, 12);
    Allocate(30);
  });
  In("elsewhere", [&] { Free(scratch); });
  Measure();
  ASSERT_THAT(summary_.by_scope, SizeIs(1));
  EXPECT_EQ(summary_.by_scope[0].scope, "load");
  EXPECT_EQ(summary_.by_scope[0].peak_bytes, 1060);
  ASSERT_THAT(summary_.by_stack, SizeIs(2));
  const auto figures = [](const analysis::MemoryHolder& holder) {
    return std::tuple(holder.stack.at(0).line, holder.live_bytes, holder.peak_bytes);
  };
  EXPECT_EQ(figures(summary_.by_stack[0]), std::tuple(12U, 60, 60));
  EXPECT_EQ(figures(summary_.by_stack[1]), std::tuple(11U, 0, 1000));
}

TEST_F(Memory, ALeakIsBlamedOnItsHolderAndNotOnLargerBuffersThatAreFreed) {
  In("load", [&] { Allocate(900 * kMiB, 5); });
  Steps(40, [&](int step) {
    const uint64_t scratch = Allocate(64 * kMiB, 20);
    In("cache", [&] { Allocate(2 * kMiB, step % 8 == 7 ? 21 : 0); });
    Free(scratch);
  });
  const Finding finding = OnlyFinding();
  EXPECT_EQ(KindOf(finding), "memory_growth");
  EXPECT_EQ(finding.scope, "step/cache");
  EXPECT_EQ(finding.gain_ns(), std::nullopt);
  EXPECT_EQ(finding.stack.at(0).line, 21U);
  EXPECT_THAT(MessageOf(finding), HasSubstr("Device memory on GPU 0 grows by 2.0 MiB per step"));
  // On top of the 900 MiB: what 10 steps have kept, and what 39 have.
  EXPECT_THAT(MessageOf(finding), HasSubstr("floor rises from 920.0 MiB to 978.0 MiB"));
}

TEST_F(Memory, WithNoStepsGrowthIsOverTime) {
  for (int i = 0; i <= 320; ++i) {
    Allocate(kMiB, 7);
    RunKernel(10'000'000 - 2 * kCallNs);
  }
  EXPECT_THAT(MessageOf(OnlyFinding()), HasSubstr("100.0 MiB per second"));
}

TEST_F(Memory, OnePassThatKeepsEachLayersResultIsNotGrowth) {
  std::vector<uint64_t> kept;
  for (int layer = 0; layer < 64; ++layer) {
    kept.push_back(Allocate(kMiB));
    RunKernel(100'000);
  }
  for (const uint64_t address : kept) Free(address);
  EXPECT_THAT(Measure(), IsEmpty());
}

TEST_F(Memory, ALeakingAllocatorIsReportedAndItsBackingIsNot) {
  Steps(20, [&](int) { Event(pb::MEMORY_TRACKED, pb::MEMORY_ALLOCATE, Allocate(kMiB), kMiB); });
  EXPECT_THAT(MessageOf(OnlyFinding()), HasSubstr("allocator arena on GPU 0"));
}

TEST_F(Memory, ACacheThatWasFullBeforeTheTraceIsNotGrowth) {
  Steps(20, [&](int step) {
    Free(0x10 + step);
    Allocate(kMiB);
  });
  EXPECT_THAT(Measure(), IsEmpty());
}

TEST_F(Memory, GrowthIsUnknownWhenFreesMayBeLost) {
  Steps(20, [&](int) { Allocate(kMiB); });
  Lose("cupti_dropped");
  EXPECT_THAT(Measure(), IsEmpty());
}

TEST_F(Memory, ALeakIsFoundInAFileThatLacksItsLastCalls) {
  Steps(40, [&](int) { Allocate(kMiB); });
  for (int step = 0; step < 10; ++step) In("step", [&] { now_ns += 1'000'000; });
  Lose("cut_short");
  EXPECT_THAT(Measure(), SizeIs(1));
}

TEST_F(Memory, UnexplainedGrowthOfThisProcessIsReported) {
  Allocate(100 * kMiB);
  Steps(100, [&](int step) { Sample((500 + 2 * step) * kMiB); });
  EXPECT_THAT(MessageOf(OnlyFinding()),
              AllOf(HasSubstr("no allocation explains"), HasSubstr("2.0 MiB per step")));
}

TEST_F(Memory, DeviceWideGrowthAloneIsNot) {
  Allocate(100 * kMiB);
  Steps(100, [&](int step) { Sample((500 + 2 * step) * kMiB, /*device_wide=*/true); });
  EXPECT_THAT(Measure(), IsEmpty());
  EXPECT_TRUE(summary_.devices.at(0).device_wide);
}

TEST_F(Memory, AFewDeviceWideSamplesAreEnoughWhileExecutablesPileUp) {
  AddContext(0);
  Steps(101, [&](int step) {
    Call("cudaGraphInstantiate");
    Call("cudaGraphLaunch");
    if (step % 50 == 0) Sample((500 + step) * kMiB, /*device_wide=*/true);
  });
  EXPECT_THAT(MessageOf(OnlyFinding()),
              AllOf(HasSubstr("(device-wide)"), HasSubstr("100.0 MiB while executable graphs")));
}

TEST_F(Memory, AnAllocatorThatLeaksWithNoGpuWorkIsFound) {
  for (int i = 0; i < 300; ++i) {
    Event(pb::MEMORY_TRACKED, pb::MEMORY_ALLOCATE, i * kMiB, kMiB);
    now_ns += 10'000'000;
  }
  EXPECT_THAT(MessageOf(OnlyFinding()), HasSubstr("allocator arena grows"));
}

bool Grows(int periods, const std::function<int64_t(int)>& bytes_at) {
  analysis::Levels minima;
  for (int i = 0; i < periods; ++i) minima.push_back({i, bytes_at(i)});
  return analysis::FindTrend(minima).has_value();
}

TEST(MemoryTrend, LeaksOfManyShapesAreFound) {
  EXPECT_TRUE(Grows(5, [](int i) { return i; }));
  EXPECT_TRUE(Grows(200, [](int i) { return i / 10; }));
  EXPECT_TRUE(Grows(200, [](int i) { return i * i; }));
  EXPECT_TRUE(Grows(200, [](int i) { return std::max(i - 120, 0); }));
  EXPECT_TRUE(Grows(200, [](int i) { return i + (i > 3 ? 100'000 : 0); }));
  EXPECT_TRUE(Grows(200, [](int i) { return i + i * 7919 % 20; }));
}

TEST(MemoryTrend, WhatLevelsOffOrIsGivenBackIsNot) {
  EXPECT_FALSE(Grows(1, [](int i) { return i; }));
  EXPECT_FALSE(Grows(200, [](int i) { return std::min(i, 5); }));
  EXPECT_FALSE(Grows(200, [](int i) { return std::min(i, 190); }));
  EXPECT_FALSE(Grows(200, [](int i) { return std::lround(1e6 * -std::expm1(-i / 60.0)); }));
  EXPECT_FALSE(Grows(200, [](int i) { return i % 100; }));
  EXPECT_FALSE(Grows(200, [](int i) { return i > 150 ? 1000 : 0; }));
}

TEST(MemoryTrend, ALoadThatOnlyVariesIsNot) {
  std::mt19937 random(1);
  for (int run = 0; run < 1000; ++run) {
    EXPECT_FALSE(Grows(20 + run % 100, [&](int) { return random() % 1000; })) << run;
  }
}

}  // namespace
}  // namespace gpuscope::testing
