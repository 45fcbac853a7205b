// CUPTI returns buffers in order, so one running kernel holds back every later record.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/algorithm/container.h"
#include "support/sandbox.h"
#include "support/views.h"
#include "support/waiting.h"

namespace gpuscope::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Pair;
using ::testing::SizeIs;

class CuptiBacklog : public ::testing::Test {
 protected:
  model::Trace Trace(const Command& command, Environment settings) {
    settings.insert({{"GPUSCOPE_FORMAT", "pb"}, {"GPUSCOPE_SIM_LOG", ""}});
    run_ = sandbox_.Trace(command, OnSimulator(settings));
    return sandbox_.LoadOnlyTrace();
  }

  Sandbox sandbox_;
  Outcome run_;
};

class LongKernel : public CuptiBacklog, public ::testing::WithParamInterface<Environment> {};

// The records take 30 MB, nearly twice the whole budget.
TEST_P(LongKernel, BesideABusyStreamLosesNothingAndKeepsTheBudget) {
  Environment settings = GetParam();
  settings.insert({{"GPUSCOPE_MEMORY", "16MiB"}, {"GPUSCOPE_WINDOW", "10m"}});
  const model::Trace trace =
      Trace(CudaScenario("long_kernel_beside_busy_stream", {"4000", "120", "1"}), settings);
  EXPECT_THAT(trace.losses, IsEmpty());
  EXPECT_EQ(OperationCounts(trace),
            (Counts{{"first: spin", 1}, {"long: spin", 1}, {"busy: spin", 120'000}}));
  EXPECT_EQ(absl::c_count_if(trace.records.operations,
                             [](const auto& row) { return row.duration_ns == 4'000'000'000; }),
            1);
  EXPECT_THAT(sandbox_.Files(""), SizeIs(1));
  if (!kSanitized) {
    EXPECT_LE(std::stoi(run_.out), 16 << 10) << "KiB";
  }
}

INSTANTIATE_TEST_SUITE_P(
    Modes, LongKernel,
    ::testing::Values(Environment{{"GPUSCOPE", "1"}},
                      Environment{{"GPUSCOPE", "manual"}, {"GPUSCOPE_SIM_CUPTI", "12.8"}},
                      Environment{{"GPUSCOPE", "flight"}, {"GPUSCOPE_DETAIL", "lean"}}));

// The threads' blocks hold 4 MiB, and get 7 MB while the backlog is written.
TEST_F(CuptiBacklog, TheHostsScopesAreReadMeanwhile) {
  const model::Trace trace =
      Trace(CudaScenario("scopes_while_a_backlog_is_read"), {{"GPUSCOPE_MEMORY", "16MiB"}});
  EXPECT_THAT(trace.losses, IsEmpty());
  EXPECT_THAT(ScopeCounts(trace), Contains(Pair("meanwhile", std::stoi(run_.out))));
}

TEST_F(CuptiBacklog, ASnapshotIsSavedBeforeTheBacklogFloodsTheRing) {
  const model::Trace trace = Trace(CudaScenario("snapshot_before_a_backlog"),
                                   {{"GPUSCOPE", "flight"}, {"GPUSCOPE_MEMORY", "8MiB"}});
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("early: spin", 10)));
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("long: spin", 1)));
}

// With files the backlog floods the ring, and without them the buffers run out.
class HangBehindBacklog : public CuptiBacklog, public ::testing::WithParamInterface<bool> {};

TEST_P(HangBehindBacklog, IsSavedWithTheKernelThatHangs) {
  const bool files = GetParam();
  const pid_t child = sandbox_.Start(CudaScenario("hang_before_a_backlog", {files ? "1" : "0"}),
                                     OnSimulator({{"GPUSCOPE", "flight"},
                                                  {"GPUSCOPE_DETAIL", "lean"},
                                                  {"GPUSCOPE_TRIGGER", "hang>4s"},
                                                  {"GPUSCOPE_MEMORY", "8MiB"},
                                                  {"GPUSCOPE_DISK", files ? "4GiB" : "100MiB"},
                                                  {"GPUSCOPE_FORMAT", "pb"},
                                                  {"GPUSCOPE_SIM_LOG", ""}}));
  EXPECT_TRUE(AwaitSnapshot(sandbox_));
  kill(child, SIGKILL);
  EXPECT_EQ(sandbox_.Wait(child).signal, SIGKILL);
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  EXPECT_EQ(trace.state.snapshot().trigger(), pb::Snapshot::HANG);
  // Only the kernel that hangs was launched this early.
  EXPECT_THAT(trace.records.unfinished,
              Contains(::testing::Field(&format::Operation::correlation, ::testing::Lt(100U))));
  EXPECT_THAT(sandbox_.Report()["findings"][0]["message"].get<std::string>(), HasSubstr("spin"));
}

INSTANTIATE_TEST_SUITE_P(Files, HangBehindBacklog, ::testing::Bool());

// A quarter of this quota is one file.
TEST_F(CuptiBacklog, BeforeTheFilesAreFullOnlyTheRunningWorkIsGivenUp) {
  const model::Trace trace =
      Trace(CudaScenario("endless_kernel_beside_busy_stream", {"75000", "1"}),
            {{"GPUSCOPE_MEMORY", "8MiB"}, {"GPUSCOPE_DISK", "128MiB"}});
  ASSERT_THAT(trace.losses, ElementsAre(Key("cupti_flushed_early")));
  EXPECT_EQ(trace.records.operations.size() + trace.losses.begin()->second, 80'006U);
  EXPECT_LE(trace.losses.begin()->second, 1026U) << "the endless kernel, and one stream's queue";
  EXPECT_THAT(trace.records.unfinished, IsEmpty());
  EXPECT_EQ(sandbox_.Report()["complete"], false);
}

TEST_F(CuptiBacklog, WithNoFilesItDropsRecordsUntilAForcedFlushAndThenGoesOn) {
  const model::Trace trace = Trace(CudaScenario("endless_kernel_beside_busy_stream", {"5000", "0"}),
                                   {{"GPUSCOPE_MEMORY", "8MiB"}, {"GPUSCOPE_DISK", "100MiB"}});
  EXPECT_THAT(trace.losses,
              ElementsAre(Pair("cupti_dropped", Gt(0U)), Pair("cupti_flushed_early", Gt(0U))));
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("after: spin", 5)));
}

// Reserving a file past the limit raises SIGXFSZ, which kills by default.
TEST_F(CuptiBacklog, IfNoFileCanBeMadeItSaysWhyAndTheHostRunsOn) {
  Command command = CudaScenario("endless_kernel_beside_busy_stream", {"5000", "0"});
  command.insert(command.begin(), {"bash", "-c", R"(ulimit -f 8192 && exec "$0" "$@")"});
  const model::Trace trace = Trace(command, {{"GPUSCOPE_MEMORY", "8MiB"}});
  EXPECT_THAT(Lines(run_.err), Contains(HasSubstr("File too large")).Times(1));
  EXPECT_THAT(trace.losses, Contains(Key("cupti_dropped")));
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("after: spin", 5)));
}

TEST_F(CuptiBacklog, AStoppedCaptureGivesUpAnEndlessKernelRatherThanTheWorkBehindIt) {
  const model::Trace trace = Trace(CudaScenario("stop_behind_endless_kernel"), {});
  EXPECT_THAT(trace.losses, ElementsAre(Pair("cupti_flushed_early", 1)));
  EXPECT_EQ(OperationCounts(trace), (Counts{{"busy: spin", 5000}}));
}

}  // namespace
}  // namespace gpuscope::testing
