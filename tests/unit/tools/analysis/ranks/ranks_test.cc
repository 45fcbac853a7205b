#include "tools/analysis/ranks/ranks.h"

#include <gmock/gmock.h>

#include "support/findings.h"
#include "support/job_builder.h"
#include "tools/analysis/summary.h"

namespace gpuscope::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr int64_t kMs = 1'000'000;

struct Result {
  analysis::RankSummary summary;
  std::vector<analysis::Finding> findings;
  int64_t steady_steps = 0;  // of the last trace
};

Result Analyse(absl::Span<const model::Trace> traces) {
  Result result;
  analysis::SummaryBuilder builder;
  for (const model::Trace& trace : traces) {
    builder.Add("", trace, [&](const analysis::Pricer& pricer, auto) {
      result.steady_steps = 0;
      for (const auto& step : pricer.context.steps.all) result.steady_steps += step.warm_up ? 0 : 1;
    });
  }
  analysis::Summary summary = builder.Finish();
  result.summary = std::move(summary.ranks);
  for (analysis::Finding& finding : summary.findings) {
    if (KindOf(finding) == "straggler" || KindOf(finding) == "exposed_communication")
      result.findings.push_back(std::move(finding));
  }
  return result;
}

Result Analyse(TraceBuilder& builder) {
  const model::Trace trace = builder.Build();
  return Analyse({&trace, 1});
}

TEST(Ranks, CommunicationIsHiddenOnlyByKernelsOfTheSameDevice) {
  TraceBuilder builder;
  AddKernel(builder, "gemm", 100, 300);
  AddKernel(builder, "ncclKernel_AllReduce", 200, 600);
  AddKernel(builder, "multimem_all_gather_kernel", 400, 700);
  AddKernel(builder, "gemm", 450, 500);
  AddKernel(builder, "gemm", 580, 620);
  AddKernel(builder, "gemm", 0, 1000, 1);
  const Result result = Analyse(builder);
  ASSERT_THAT(result.summary.gpus, SizeIs(2));
  EXPECT_EQ(result.summary.gpus[0].busy_ns, 600);
  EXPECT_EQ(result.summary.gpus[0].communication_ns, 500);
  EXPECT_EQ(result.summary.gpus[0].hidden_ns(), 190);
  EXPECT_EQ(result.summary.gpus[1].communication_ns, 0);
}

TEST(Ranks, AStragglersCostAndTheExposedTransferAreCountedApart) {
  Job job;
  job.jitter_ns = job.end_jitter_ns = 0;
  job.transfer_ns = 200'000;
  job.ranks[2].extra_ns = 500'000;
  const Result result = Analyse(job.Build());
  const int64_t collectives = result.steady_steps * job.layers;
  ASSERT_THAT(result.findings, SizeIs(2));
  EXPECT_EQ(KindOf(result.findings[0]), "straggler");
  EXPECT_THAT(MessageOf(result.findings[0]), HasSubstr("rank 2"));
  EXPECT_EQ(result.findings[0].gain_ns(), collectives * 500'000);
  EXPECT_EQ(KindOf(result.findings[1]), "exposed_communication");
  EXPECT_EQ(result.findings[1].gain_ns(), collectives * 200'000);
  EXPECT_EQ(result.summary.gpus[0].waited_ns, collectives * 500'000);
  EXPECT_EQ(result.summary.gpus[2].waited_ns, 0);
}

TEST(Ranks, ASlowRankIsNamedWhateverTheClocksAndWindows) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Job job;
    job.seed = seed;
    job.ranks = {{0, 0, 0, 0, 9}, {5 * kMs, 0, 0, 2}, {-5 * kMs}, {3'600'000 * kMs, 20, 0, 1}};
    job.ranks[seed % 4].extra_ns = job.compute_ns / 10;
    const std::optional<analysis::Straggler> straggler = Analyse(job.Build()).summary.straggler;
    ASSERT_TRUE(straggler.has_value()) << seed;
    EXPECT_EQ(straggler->gpu_index, seed % 4) << seed;
  }
}

TEST(Ranks, SoItIsInAJobTooRegularToAlign) {
  Job job;
  job.jitter_ns = job.end_jitter_ns = 0;
  job.ranks = {{0}, {3'600'000 * kMs, 0, 500'000}};
  const Result result = Analyse(job.Build());
  EXPECT_EQ(result.summary.straggler.value_or(analysis::Straggler{}).cost_ns,
            result.steady_steps * job.layers * 500'000);
}

TEST(Ranks, TwoCapturesOfOneJobAreNotMixedUp) {
  Job job;
  job.steps = 90;
  job.jitter_ns = 0;
  job.ranks = {{0, 0, 0, 0, 11}, {0, 0, 0, 70, 80}, {0, 0, 0, 70, 79}, {0, 0, 0, 0, 8}};
  std::vector<model::Trace> traces = job.Build();
  collectives::CollectiveLog log;
  for (uint32_t i = 0; i < 4; ++i) {
    traces[i].state.mutable_process()->set_rank(i % 2);
    log.Add(traces[i], i, [](size_t, auto&) { return true; });
  }
  const std::vector<collectives::Team> teams = log.FindTeams();
  ASSERT_THAT(teams, SizeIs(2));
  EXPECT_EQ(teams[0][1].participant->process, 3U);
  EXPECT_EQ(teams[1][1].participant->process, 2U);
}

TEST(Ranks, OneOfASlowHalfIsNamed) {
  Job job;
  job.ranks[2].extra_ns = job.ranks[3].extra_ns = 500'000;
  EXPECT_GE(Analyse(job.Build()).summary.straggler.value_or(analysis::Straggler{}).gpu_index, 2U);
}

TEST(Ranks, EvenRanksHaveNoStragglerHoweverTheyJitter) {
  Job job;
  job.jitter_ns = job.compute_ns / 2;
  int alarms = 0;
  for (job.seed = 0; job.seed < 100; ++job.seed) {
    job.ranks.resize(2 + job.seed % 7);
    const Result result = Analyse(job.Build());
    EXPECT_GT(result.summary.gpus.back().comparisons, 0U);
    alarms += result.summary.straggler ? 1 : 0;
  }
  EXPECT_EQ(alarms, 0);
}

TEST(Ranks, AHealthyJobHasNoFindings) {
  Job job;
  job.jitter_ns = 10'000;
  job.transfer_ns = 10'000;
  EXPECT_THAT(Analyse(job.Build()).findings, IsEmpty());
}

// Two devices of one process meet once a millisecond. Device 0 waits this long each time.
TraceBuilder TwoDevices(const std::vector<int64_t>& waits_ns, bool computes_meanwhile) {
  TraceBuilder builder;
  int64_t end_ns = 0;
  for (const int64_t wait_ns : waits_ns) {
    end_ns += kMs;
    const int64_t arrival_ns = end_ns - 10'000;
    AddKernel(builder, "gemm", end_ns - kMs, computes_meanwhile ? end_ns : arrival_ns - wait_ns);
    AddKernel(builder, "ncclKernel_AllReduce", arrival_ns - wait_ns, end_ns);
    AddKernel(builder, "gemm", end_ns - kMs, arrival_ns, 1);
    AddKernel(builder, "ncclKernel_AllReduce", arrival_ns, end_ns, 1);
  }
  return builder;
}

TEST(Ranks, ADeviceStragglesOnlyIfItKeepsAnotherFromComputingMoreThanOnce) {
  const std::vector<int64_t> always(8, 300'000);
  TraceBuilder exposed = TwoDevices(always, false);
  const Result result = Analyse(exposed);
  ASSERT_THAT(result.findings, SizeIs(1));
  EXPECT_THAT(MessageOf(result.findings[0]), HasSubstr("for GPU 1"));
  TraceBuilder hidden = TwoDevices(always, true);
  EXPECT_THAT(Analyse(hidden).findings, IsEmpty());
  TraceBuilder once = TwoDevices({1, 1, 1, 900'000, 1, 1, 1, 1}, false);
  EXPECT_THAT(Analyse(once).findings, IsEmpty());
}

// In each step device 0 computes for 1 ms, and device 1, from this time on, for 2 ms.
Result AnalyseSteps(int64_t second_start_ns, const char* second_kernel) {
  TraceBuilder builder;
  for (int64_t start_ns = kMs; start_ns < 40 * kMs; start_ns += 4 * kMs) {
    builder.Scope("step", start_ns, start_ns + 4 * kMs);
    const uint64_t launch = builder.Launch(start_ns, start_ns + 10);
    AddKernel(builder, "layer", start_ns + 10, start_ns + kMs + 10, 0, launch);
    AddKernel(builder, second_kernel, start_ns + second_start_ns,
              start_ns + second_start_ns + 2 * kMs, 1, launch);
  }
  return Analyse(builder);
}

TEST(Ranks, WithoutCollectivesOnlyDevicesThatDoTheSameSideBySideAreCompared) {
  const Result parallel = AnalyseSteps(10, "layer");
  ASSERT_THAT(parallel.findings, SizeIs(1));
  EXPECT_EQ(parallel.findings[0].gain_ns(), parallel.steady_steps * kMs);
  EXPECT_THAT(AnalyseSteps(kMs + 10, "layer").findings, IsEmpty());
  EXPECT_THAT(AnalyseSteps(10, "another_job").findings, IsEmpty());
}

TEST(Ranks, ManyRanksKeepABoundedNumberOfCollectives) {
  TraceBuilder builder;
  for (int64_t i = 1; i <= 40'000; ++i) AddKernel(builder, "nccl", i * kMs, i * kMs + 1000);
  const model::Trace trace = builder.Build();
  collectives::CollectiveLog log;
  for (uint32_t i = 0; i < 32; ++i) log.Add(trace, i, [](size_t, auto&) { return true; });
  const std::vector<collectives::Team> teams = log.FindTeams();
  ASSERT_THAT(teams, SizeIs(1));
  ASSERT_THAT(teams[0], SizeIs(32));
  for (const collectives::TeamMember& member : teams[0]) {
    EXPECT_EQ(member.pairing.pairs, collectives::CollectiveLog::kMaxCollectives / 32);
  }
}

}  // namespace
}  // namespace gpuscope::testing
