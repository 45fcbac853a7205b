// Tests that the clocks of a job's hosts are aligned by their collectives, on made-up jobs.
#include "core/collectives/clock_alignment.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "support/job_builder.h"

namespace gpuscope::testing {
namespace {

using collectives::ClockOffset;
using Basis = ClockOffset::Basis;
using ::testing::HasSubstr;

constexpr int64_t kMs = 1'000'000;

std::vector<ClockOffset> Align(const std::vector<model::Trace>& traces) {
  collectives::ClockAligner aligner;
  for (const model::Trace& trace : traces) aligner.Add(trace);
  return aligner.Finish();
}

// Returns the largest uncertainty that was stated.
int64_t ExpectAligned(const Job& job) {
  const std::vector<ClockOffset> offsets = Align(job.Build());
  int64_t largest_ns = 0;
  for (size_t r = 1; r < job.ranks.size(); ++r) {
    const int64_t true_ns = job.ranks[0].clock_ns - job.ranks[r].clock_ns;
    EXPECT_EQ(offsets[r].basis, Basis::kCollectives) << "seed " << job.seed;
    EXPECT_EQ(offsets[r].reference, 0U) << "seed " << job.seed;
    EXPECT_LE(std::abs(offsets[r].offset_ns - true_ns), offsets[r].uncertainty_ns)
        << "seed " << job.seed << " rank " << r;
    largest_ns = std::max(largest_ns, offsets[r].uncertainty_ns);
  }
  return largest_ns;
}

TEST(ClockAlignment, ClocksFiveMillisecondsApartAreAlignedWithinASmallStatedUncertainty) {
  Job job;
  job.ranks = {{0}, {5 * kMs}, {-5 * kMs}, {0}};
  for (job.seed = 0; job.seed < 100; ++job.seed) EXPECT_LT(ExpectAligned(job), 200'000) << job.seed;
}

TEST(ClockAlignment, SoAreRanksWhoseWindowsDifferOrOfWhichOneIsSlow) {
  Job job;
  job.steps = 20;
  job.ranks = {{0, 0, 0, 0, 11}, {5 * kMs, 0, 300'000, 3, 19}, {-5 * kMs, 0, 0, 7, 15}};
  for (job.seed = 0; job.seed < 100; ++job.seed) EXPECT_LT(ExpectAligned(job), kMs) << job.seed;
}

TEST(ClockAlignment, ClocksAnHourApartAreAlignedToo) {
  Job job;
  job.ranks = {{0}, {3'600'000 * kMs, 0, 0, 2}};
  EXPECT_LT(ExpectAligned(job), 200'000);
}

TEST(ClockAlignment, AJobTooRegularToTellItsStepsApartGetsAWideUncertainty) {
  Job job;
  job.jitter_ns = 0;
  job.ranks = {{0}, {5 * kMs, 0, 0, 2}};
  for (job.seed = 0; job.seed < 20; ++job.seed) EXPECT_GT(ExpectAligned(job), 2 * kMs);
}

TEST(ClockAlignment, OfItsEqualFitsTheOneThatPairsEveryCollectiveIsTaken) {
  Job job;
  job.jitter_ns = job.end_jitter_ns = 0;
  job.ranks = {{0}, {5 * kMs}};
  EXPECT_EQ(Align(job.Build())[1].offset_ns, -5 * kMs);
}

TEST(ClockAlignment, TheUncertaintyCoversDrift) {
  Job job;
  job.steps = 1000;
  job.ranks = {{0}, {5 * kMs, 50}};
  const std::vector<model::Trace> traces = job.Build();
  const ClockOffset offset = Align(traces)[1];
  EXPECT_EQ(offset.collectives, 4000U);
  EXPECT_LT(offset.uncertainty_ns, kMs / 2);
  for (const int64_t time_ns : {traces[0].state.start_ns(), traces[0].state.until_ns()}) {
    EXPECT_LE(std::abs(job.On(1, time_ns) + offset.offset_ns - time_ns), offset.uncertainty_ns);
  }
}

TEST(ClockAlignment, TracesOfOneHostMoveTogetherAndClocksThatAgreeStay) {
  Job job;
  job.ranks = {{0}, {0}, {5 * kMs}, {5 * kMs}, {0}};
  std::vector<model::Trace> traces = job.Build();
  traces[1].state.mutable_process()->set_host("node0");
  traces[3].state.mutable_process()->set_host("node2");
  traces[3].records.operations.clear();
  const std::vector<ClockOffset> offsets = Align(traces);
  EXPECT_EQ(offsets[1].basis, Basis::kFirstHost);
  EXPECT_EQ(offsets[1].offset_ns, 0);
  EXPECT_EQ(offsets[3].offset_ns, offsets[2].offset_ns);
  EXPECT_THAT(collectives::DescribeOffset(offsets[3]),
              HasSubstr("moved by -5.00 ms; 48 collectives"));
  EXPECT_EQ(offsets[4].basis, Basis::kCollectives);
  EXPECT_EQ(offsets[4].offset_ns, 0);
}

TEST(ClockAlignment, WithNothingInCommonTimesAreLeftAlone) {
  Job job;
  job.ranks = {{0}, {5 * kMs}};
  job.collective = "ncclDevKernel_Broadcast_RING_LL";
  const ClockOffset offset = Align(job.Build())[1];
  EXPECT_EQ(offset.basis, Basis::kNoMatch);
  EXPECT_EQ(offset.offset_ns, 0);
  EXPECT_THAT(collectives::DescribeOffset(offset), HasSubstr("left on its own clock"));
}

TEST(ClockAlignment, DifferentStretchesOfOneJobAreNotPulledTogether) {
  Job job;
  job.steps = 60;
  job.ranks = {{0, 0, 0, 0, 9}, {0, 0, 0, 50, 59}};
  for (job.seed = 0; job.seed < 100; ++job.seed) {
    EXPECT_EQ(Align(job.Build())[1].offset_ns, 0) << job.seed;
  }
}

TEST(ClockAlignment, AShiftMovesEveryTimeAndNoDuration) {
  TraceBuilder builder;
  builder.Scope("step", 100, 900);
  builder.Kernel(builder.Launch(200, 300), 400, 500);
  builder.records.counters.push_back({600, 0, 0});
  model::Trace trace = builder.Build();
  trace.state.set_until_ns(1000);
  collectives::ShiftTrace(trace, 5000);
  EXPECT_EQ(trace.records.scopes[0].end_ns(), 5900);
  EXPECT_EQ(trace.records.calls[0].start_ns, 5200);
  EXPECT_EQ(trace.records.operations[0].end_ns(), 5500);
  EXPECT_EQ(trace.records.counters[0].time_ns, 5600);
  EXPECT_EQ(trace.state.until_ns(), 6000);
  collectives::ShiftTrace(trace, -5300);
  EXPECT_EQ(trace.records.calls[0].start_ns, 0);
}

}  // namespace
}  // namespace gpuscope::testing
