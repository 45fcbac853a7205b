// What the library does when CUPTI loses, garbles or refuses something.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Pair;
using ::testing::SizeIs;
using ::testing::StartsWith;

class CuptiFault : public ::testing::Test {
 protected:
  model::Trace Trace(const Command& command, const Environment& settings = {},
                     const std::string& release = "") {
    run_ = sandbox_.Trace(command, OnSimulator(settings, release));
    return sandbox_.LoadOnlyTrace();
  }

  void ExpectOneWarning(const std::string& text) {
    EXPECT_THAT(Lines(run_.err), ElementsAre(HasSubstr(text), StartsWith("gpuscope: wrote")));
  }

  Sandbox sandbox_;
  Outcome run_;
};

uint64_t Sum(const json& by_kind) {
  uint64_t sum = 0;
  for (const json& count : by_kind) sum += count.get<uint64_t>();
  return sum;
}

class CuptiOverload : public CuptiFault, public ::testing::WithParamInterface<std::string> {};

TEST_P(CuptiOverload, EveryRecordIsWrittenOrCountedAndOldReleasesAreNeverRefused) {
  const model::Trace trace = Trace(CudaScenario("flood", {"14000"}),
                                   {{"GPUSCOPE_MEMORY", "16MiB"},  // 2 MiB of buffers
                                    {"GPUSCOPE_FORMAT", "pb"},
                                    {"GPUSCOPE_DISK", "100MiB"},  // too little for spill files
                                    {"GPUSCOPE_SIM_FORCED_FLUSH", "blocks"},
                                    // 12.1 cannot leave calls out at the source.
                                    {"GPUSCOPE_API_CALLS", GetParam() == "12.1" ? "all" : ""},
                                    {"GPUSCOPE_SIM_HOLD_RECORDS", "24000"}},
                                   GetParam());
  const json summary = sandbox_.SimulatorLog().back();
  json produced = summary["produced"];
  // These came before the flood, and are state rather than rows.
  for (const char* kind : {"DEVICE", "CONTEXT", "STREAM"}) produced.erase(kind);
  const bool can_refuse = GetParam() >= "12.9";
  ASSERT_THAT(trace.losses, ElementsAre(Key(can_refuse ? "cupti_dropped" : "cupti_over_budget")));
  const format::Records& written = trace.records;
  EXPECT_EQ(written.operations.size() + written.calls.size() + written.overheads.size() +
                trace.losses.begin()->second,
            Sum(produced));
  EXPECT_GT(written.operations.size(), 5000U);
  EXPECT_EQ(Sum(summary["dropped"]), can_refuse ? trace.losses.begin()->second : 0);
  EXPECT_EQ(summary["buffers_refused"] > 0, can_refuse);
  EXPECT_EQ(trace.state.cupti().excess_bytes() > 0, !can_refuse);
}

INSTANTIATE_TEST_SUITE_P(Cupti, CuptiOverload,
                         ::testing::Values("12.1", "12.8", "12.9", "13.0", "13.5"));

TEST_F(CuptiFault, ItsDroppedCountIsAddedOnceAndHeadsTheReport) {
  const model::Trace trace =
      Trace(CudaScenario("two_batches", {"a", "5", "b", "5"}), {{"GPUSCOPE_SIM_DROPPED", "500"}});
  EXPECT_THAT(trace.losses, ElementsAre(Pair("cupti_dropped", 500)));
  EXPECT_THAT(trace.records.operations, SizeIs(10));
  const std::string report = sandbox_.Gpuscope({"report", "."}).out;
  EXPECT_LT(report.find("cupti_dropped (500)"), report.find("Simulated"));
  EXPECT_EQ(sandbox_.Report()["complete"], false);
}

TEST_F(CuptiFault, RecordsWithoutUsableTimesAreCountedAndTheirPeriodIsUnknown) {
  const model::Trace trace = Trace(CudaScenario("bad_times"));
  ASSERT_THAT(trace.losses, ElementsAre(Pair("invalid_timestamps", 101)));
  const json report = sandbox_.Report();
  EXPECT_EQ(report["counts"]["kernel"], 1001) << "one of them lasts 0 ns";
  EXPECT_EQ(report["kernel_sum_ns"], 999 * 1000 + 20'000'000);
  int covered = 0;
  for (const json& line : sandbox_.SimulatorLog()) {
    if (line["kind"] != "kernel" || line.value("name", "").rfind("sim_", 0) != 0) continue;
    covered += std::any_of(trace.records.losses.begin(), trace.records.losses.end(),
                           [&](const auto& loss) {
                             return loss.start_ns <= line["start_ns"].get<int64_t>() &&
                                    line["end_ns"].get<int64_t>() <= loss.end_ns();
                           });
  }
  EXPECT_EQ(covered, 101);
}

TEST_F(CuptiFault, ARecordOfNoKnownKindEndsItsBufferAndIsCounted) {
  for (const char* release : {"12.1", "13.0"}) {
    Sandbox sandbox;
    sandbox.Trace(CudaScenario("two_batches", {"sim_unreadable", "1", "good", "5"}),
                  OnSimulator({}, release));
    const model::Trace trace = sandbox.LoadOnlyTrace();
    EXPECT_THAT(trace.losses, ElementsAre(Pair("cupti_buffer_unreadable", 1)));
    EXPECT_EQ(OperationCounts(trace), (Counts{{"second: good", 5}}));
  }
}

TEST_F(CuptiFault, AKernelWithNoNameOrNoCorrelationIdIsKept) {
  const model::Trace trace = Trace(CudaScenario("odd_kernels"));
  EXPECT_EQ(OperationCounts(trace), (Counts{{"all: ", 1}, {": sim_uncorrelated", 1}}));
  EXPECT_EQ(sandbox_.Report()["operations_without_launch"], 1);
}

TEST_F(CuptiFault, AKernelThatTheDriverLaunchedItselfHasItsScope) {
  const model::Trace trace =
      Trace(CudaScenario("two_batches", {"sim_internal", "3", "plain", "1"}));
  EXPECT_EQ(OperationCounts(trace), (Counts{{"first: sim_internal", 3}, {"second: plain", 1}}));
  EXPECT_EQ(RowWhere(sandbox_.Report()["api"], "name", "internal launch")["count"], 3);
}

TEST_F(CuptiFault, AFullLaunchQueueShowsAsOverhead) {
  Trace(CudaScenario("bad_times"), {{"GPUSCOPE_SIM_QUEUE_DEPTH", "2"}});
  EXPECT_GT(RowWhere(sandbox_.Report()["overhead"], "name", "Command Buffer Full")["total_ns"], 0);
}

// The simulator aborts on any CUPTI call after the error.
TEST_F(CuptiFault, AfterAFatalErrorItIsLeftAloneAndScopesGoOn) {
  for (const char* names : {"kept", "spoilt"}) {
    Sandbox sandbox;
    run_ = sandbox.Trace(CudaScenario("two_batches", {"early", "5", "late", "5000"}),
                         OnSimulator({{"GPUSCOPE_SIM_FATAL_AFTER_RECORDS", "9000"},
                                      {"GPUSCOPE_SIM_NAMES", names},
                                      {"GPUSCOPE_SIM_BUFFER_DELAY_MS", "0"}}));
    ExpectOneWarning("CUPTI failed (simulated fatal error)");
    const model::Trace trace = sandbox.LoadOnlyTrace();
    EXPECT_THAT(trace.losses, Contains(Pair("cupti_failed", 1)));
    EXPECT_EQ(ScopeCounts(trace), (Counts{{"first", 1}, {"second", 1}}));
    Counts operations = OperationCounts(trace);
    operations.erase("second: late");
    operations.erase(": late");  // its launch was in the next buffer
    EXPECT_EQ(operations, (Counts{{"first: early", 5}}));
  }
}

TEST_F(CuptiFault, EveryCaptureAfterAFailureSaysThatWorkIsMissing) {
  sandbox_.Trace(CudaScenario("graph_in_two_captures", {"0"}),
                 OnSimulator({{"GPUSCOPE", "manual"}, {"GPUSCOPE_SIM_FATAL_AFTER_RECORDS", "1"}}));
  const std::vector<model::Trace> traces = sandbox_.LoadTraces();
  ASSERT_THAT(traces, SizeIs(2));
  for (const model::Trace& trace : traces) EXPECT_THAT(trace.losses, Contains(Key("cupti_failed")));
}

// The simulator aborts on any activity call.
TEST_F(CuptiFault, ARivalIsLeftUndisturbedAndScopesStillReachItsNvtx) {
  for (const char* injection : {"", "/the/rivals/library.so"}) {
    Sandbox sandbox;
    run_ = sandbox.Trace(
        CudaScenario("each_device", {"scope"}),
        OnSimulator({{"GPUSCOPE_SIM_RIVAL", "1"},
                     {"CUDA_INJECTION64_PATH", injection},
                     {"NVTX_INJECTION64_PATH", Built("tests/libother_nvtx_tool.so")}}));
    ExpectOneWarning("another profiler or debugger holds CUPTI");
    EXPECT_THAT(Lines(run_.out), ElementsAre("domain gpuscope", "push scope0", "pop"));
    const model::Trace trace = sandbox.LoadOnlyTrace();
    EXPECT_EQ(ScopeCounts(trace), (Counts{{"scope0", 1}}));
    EXPECT_THAT(trace.losses, ElementsAre(Pair("cupti_failed", 1)));
  }
}

TEST_F(CuptiFault, ABufferThatAnotherClientLentIsNotFreed) {
  const model::Trace trace = Trace(PluginScenario("earlier_cupti_client"), {}, "12.1");
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("late: spin", 5)));
  EXPECT_THAT(trace.losses, Contains(Key("attached_late")));
}

TEST_F(CuptiFault, AKindThatItRefusesIsReportedAndTheRestIsRecorded) {
  const model::Trace trace = Trace(
      CudaScenario("copies"), {{"GPUSCOPE_SIM_DEVICES", "2"}, {"GPUSCOPE_SIM_REFUSED_KIND", "2"}});
  ExpectOneWarning("enabling activity kind 2");
  EXPECT_THAT(trace.losses, ElementsAre(Pair("cupti_failed", 1)));
  EXPECT_THAT(trace.records.operations, SizeIs(5));
}

TEST_F(CuptiFault, ASlowStartLosesNoWork) {
  const model::Trace trace =
      Trace(CudaScenario("each_device", {"scope"}), {{"GPUSCOPE_SIM_ENABLE_STALL_MS", "1500"}});
  ExpectSameWorkAsLog(trace, sandbox_.SimulatorLog());
}

TEST_F(CuptiFault, IfTheDriverIgnoresTheInjectionPathTheTraceSaysSo) {
  const model::Trace trace =
      Trace(CudaScenario("each_device", {"scope"}), {{"GPUSCOPE_SIM_INJECTION", "startup"}});
  ExpectOneWarning("run the program under `gpuscope record`");
  EXPECT_THAT(trace.losses, ElementsAre(Pair("attached_late", 1)));
  EXPECT_THAT(sandbox_.Gpuscope({"report", "."}).out, HasSubstr("GPU work is missing"));
}

TEST_F(CuptiFault, LoadedAfterCudaItAttachesAtOnceAndCountsTheGap) {
  const model::Trace trace = Trace(PluginScenario("loaded_after_cuda"), {});
  EXPECT_THAT(trace.losses, ElementsAre(Pair("attached_late", 1)));
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("late: spin", 5)));
  EXPECT_EQ(trace.state.devices_size(), 1);
  ASSERT_EQ(trace.state.contexts_size(), 1);
  EXPECT_EQ(trace.state.contexts(0).default_stream(), 7U);
}

TEST_F(CuptiFault, UnderRecordOrWithThePathTakenNothingIsMissedEvenThen) {
  const Command program = CudaScenario("each_device", {"scope"});
  Command recorded = {Built("bin/gpuscope"), "record", "--"};
  recorded.insert(recorded.end(), program.begin(), program.end());
  for (const auto& [command, injection] : {std::pair(recorded, ""), std::pair(program, "none")}) {
    Sandbox sandbox;
    sandbox.Trace(command, OnSimulator({{"GPUSCOPE_SIM_INJECTION", "startup"},
                                        {"CUDA_INJECTION64_PATH", injection}}));
    ExpectSameWorkAsLog(sandbox.LoadOnlyTrace(), sandbox.SimulatorLog());
  }
}

TEST_F(CuptiFault, AForkNeverLeavesTheChildALockThatOurThreadHeldInTheDriver) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer's allocator can be forked with its lock held";
  sandbox_.Trace(CudaScenario("workers_forked_before_cuda"),
                 OnSimulator({{"GPUSCOPE_SIM_PROBE_STALL_MS", "100"}}));
  EXPECT_EQ(sandbox_.Report()["counts"]["kernel"], 3);
}

TEST_F(CuptiFault, AClockThatStartsAtZeroStillGivesATraceThatOpens) {
  const model::Trace trace =
      Trace(CudaScenario("each_device", {"scope"}), {{"GPUSCOPE_SIM_CLOCK_START_NS", "1"}});
  EXPECT_EQ(OperationCounts(trace), (Counts{{"scope0: spin", 1}}));
  EXPECT_THAT(trace.losses, IsEmpty());
}

class CuptiClock : public CuptiFault, public ::testing::WithParamInterface<Environment> {};

TEST_P(CuptiClock, AStepLeavesWorkUnderItsScopeAndTheTimelineWhole) {
  const model::Trace trace = Trace(CudaScenario("three_phases"), GetParam());
  EXPECT_EQ(OperationCounts(trace), (Counts{{"a: spin", 5}, {"b: spin", 5}, {"c: spin", 5}}));
  EXPECT_THAT(trace.losses, IsEmpty());
  constexpr int64_t kFarLessThanAnyStepNs = 600'000'000'000;
  EXPECT_LT(trace.state.until_ns() - trace.state.start_ns(), kFarLessThanAnyStepNs);
  for (const format::Operation& kernel : trace.records.operations) {
    EXPECT_EQ(kernel.duration_ns, 1000);
    EXPECT_GT(kernel.start_ns, ScopeAt(trace, "before CUDA").end_ns());
    EXPECT_LT(kernel.end_ns(), trace.state.until_ns());
  }
}

INSTANTIATE_TEST_SUITE_P(
    Cupti, CuptiClock,
    ::testing::Values(Environment{{"GPUSCOPE_SIM_CLOCK_STEP_NS", "3600000000000"},
                                  {"GPUSCOPE_SIM_CLOCK_STEP_AFTER_KERNELS", "7"}},
                      Environment{{"GPUSCOPE_SIM_CLOCK_STEP_NS", "-3600000000000"},
                                  {"GPUSCOPE_SIM_CLOCK_STEP_AFTER_KERNELS", "7"}},
                      Environment{{"GPUSCOPE_SIM_CLOCK_START_NS", "5000000000"}},
                      Environment{{"GPUSCOPE_SIM_CLOCK_START_NS", "1"},
                                  {"CUDA_INJECTION64_PATH", "none"}},
                      Environment{{"GPUSCOPE_SIM_CLOCK_START_NS", "5000000000"},
                                  {"CUDA_INJECTION64_PATH", "none"}}));

}  // namespace
}  // namespace gpuscope::testing
