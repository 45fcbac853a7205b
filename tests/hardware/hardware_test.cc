// End-to-end tests with no help from the simulator's log, and with room for what a real driver
// adds: its own copies and allocations, and slower kernels.
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/clock.h"
#include "support/blame.h"
#include "support/sandbox.h"
#include "support/views.h"
#include "tools/import/native/load.h"

namespace gpuscope::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Key;
using ::testing::Pair;
using ::testing::SizeIs;

// Adds the caller's variables that say which GPU and which libraries to use.
Environment OnCallersGpu(Environment settings = {}) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    for (const char* prefix : {"LD_LIBRARY_PATH=", "CUDA_", "GPUSCOPE_CUPTI=", "GPUSCOPE_SIM_"}) {
      if (!absl::StartsWith(*entry, prefix)) continue;
      settings.insert(
          std::pair<std::string, std::string>(absl::StrSplit(*entry, absl::MaxSplits('=', 1))));
    }
  }
  return settings;
}

class Hardware : public ::testing::Test {
 protected:
  model::Trace Trace(const Command& command, const Environment& settings = {}) {
    run_ = sandbox_.Trace(command, OnCallersGpu(settings));
    model::Trace trace = sandbox_.LoadOnlyTrace();
    EXPECT_THAT(trace.losses, IsEmpty());
    EXPECT_EQ(trace.state.cupti().problem(), "");
    return trace;
  }

  // The JSON files are far larger, and `gpuscope export` makes them again.
  void TearDown() override {
    const char* const kept_in = std::getenv("GPUSCOPE_TEST_KEEP");
    if (kept_in == nullptr) return;
    const fs::path folder =
        fs::path(kept_in) / ::testing::UnitTest::GetInstance()->current_test_info()->name();
    for (const std::string& file : sandbox_.Files(".gpuscope.pb")) {
      fs::create_directories(folder);
      fs::copy(file, folder);
    }
  }

  Sandbox sandbox_;
  Outcome run_;
};

TEST_F(Hardware, TheExampleHasEachKernelUnderItsScopeAndOnItsDevice) {
  const model::Trace trace = Trace({Built("examples/decode")});
  const size_t devices = Lines(run_.out).size();
  ASSERT_GT(devices, 0U);
  const json report = sandbox_.Report();
  const auto kernels = [&](const char* path) {
    return RowWhere(report["scopes"], "path", path)["kernels"].get<size_t>();
  };
  EXPECT_EQ(kernels("prefill"), devices * 4 * 17);
  EXPECT_EQ(kernels("decode/step"), devices * 32 * 17);
  EXPECT_EQ(kernels("decode/step/attention"), devices * 32 * 8);
  EXPECT_EQ(kernels("decode/step/mlp"), devices * 32 * 6);
  std::set<uint32_t> used;
  for (const format::Operation& operation : trace.records.operations)
    used.insert(trace.ShapeOf(operation).device);
  EXPECT_THAT(used, SizeIs(devices));
  EXPECT_THAT(EventsIn(ReadJson(sandbox_.Files(".json").at(0)), "kernel"),
              SizeIs(report["counts"]["kernel"].get<size_t>()));
}

TEST_F(Hardware, SwitchedOffTheExamplePrintsTheSameAndWritesNothing) {
  const Outcome off = sandbox_.Run({Built("examples/decode")}, OnCallersGpu());
  EXPECT_EQ(off.exit_status, 0) << off.err;
  EXPECT_THAT(sandbox_.Files(""), IsEmpty());
  Trace({Built("examples/decode")});
  EXPECT_EQ(run_.out, off.out);
}

TEST_F(Hardware, RecordInjectsTheLibrary) {
  Command command = CudaScenario("launches", {"100"});
  command.insert(command.begin(), {Built("bin/gpuscope"), "record", "--"});
  EXPECT_THAT(OperationCounts(Trace(command)), Contains(Pair("all/one: spin", 100)));
}

TEST_F(Hardware, ManyLaunchesAreAllThereEachWithItsOwnCall) {
  const int launches = kSanitized ? 5000 : 50'000;
  const model::Trace trace =
      Trace(CudaScenario("launches", {std::to_string(launches)}), {{"GPUSCOPE_FORMAT", "pb"}});
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("all/one: spin", launches)));
  std::set<uint32_t> scopes;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    if (trace.ShapeOf(trace.records.operations[row]).kind == pb::OPERATION_KERNEL)
      scopes.insert(trace.ScopeOf(row));
  }
  EXPECT_THAT(scopes, SizeIs(launches));
  EXPECT_EQ(RowWhere(sandbox_.Report()["api"], "name", "cudaLaunchKernel")["count"], launches);
}

TEST_F(Hardware, WorkGoesToTheThreadAndNvtxRangeThatLaunchedIt) {
  EXPECT_THAT(OperationCounts(Trace(CudaScenario("gpu_runs_behind"))),
              IsSupersetOf(Counts{{"left: spin", 2}, {"right: spin", 2}}));
  const json scopes = sandbox_.Report()["scopes"];
  // Its kernels spin for 21 ms by the GPU's own clock.
  EXPECT_GT(RowWhere(scopes, "path", "left")["gpu_ns"], 20'000'000);
  EXPECT_EQ(RowWhere(scopes, "path", "waiting")["gpu_ns"], 0);
}

TEST_F(Hardware, EachReplayOfAGraphHasAllItsNodes) {
  const model::Trace trace = Trace(CudaScenario("replayed_graph"));
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("replay: spin", 300)));
  // The copy node may run as a kernel.
  std::map<uint32_t, int> per_launch;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    if (trace.records.operations[row].graph != 0) ++per_launch[trace.operation_call[row]];
  }
  EXPECT_THAT(per_launch, AllOf(SizeIs(100), Each(Pair(::testing::_, 4))));
}

TEST_F(Hardware, TracedWholeEachReplayIsOneOperationEvenInALaterWindow) {
  const model::Trace trace = Trace(CudaScenario("captured_before_window"),
                                   {{"GPUSCOPE", "manual"}, {"GPUSCOPE_GRAPHS", "whole"}});
  ASSERT_EQ(OperationCounts(trace), (Counts{{"decode: CUDA graph", 1}})) << run_.err;
  // Its two kernels spin for 8 us, by a clock that may tick only once a microsecond.
  EXPECT_GT(trace.records.operations[0].duration_ns, 5000);
}

// On a GPU that lacks it, this checks the fallback.
TEST_F(Hardware, AskedForHardwareTracingItSaysWhichItGotAndEveryNodeIsThere) {
  const model::Trace trace =
      Trace(CudaScenario("replayed_graph"), {{"GPUSCOPE_HARDWARE_TRACE", "1"}});
  EXPECT_THAT(run_.err,
              HasSubstr(trace.state.cupti().hardware_tracing() ? "hardware tracing is on"
                                                               : "no hardware tracing: "));
  EXPECT_THAT(run_.err, ::testing::Not(HasSubstr("attached after")));
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("replay: spin", 300)));
}

TEST_F(Hardware, WithOnlyLaunchesAndNothingElseWorkStillHasItsScope) {
  const model::Trace trace =
      Trace(CudaScenario("gpu_runs_behind"),
            {{"GPUSCOPE_API_CALLS", "launches"},
             {"GPUSCOPE_SKIP", "copies,memsets,syncs,memory,stacks,nvml,overhead"}});
  EXPECT_THAT(OperationCounts(trace), IsSupersetOf(Counts{{"left: spin", 2}, {"right: spin", 2}}));
  EXPECT_THAT(trace.waits, IsEmpty());
}

TEST_F(Hardware, LeanWorkHasItsScopeAndEachReplayIsOneOperation) {
  const model::Trace trace =
      Trace({Built("lib/gpuscope/probe"), "known-work"}, {{"GPUSCOPE_DETAIL", "lean"}});
  EXPECT_THAT(OperationCounts(trace), IsSupersetOf(Counts{{"device 0/kernels: spin", 3},
                                                          {"device 0/graph: CUDA graph", 4}}));
  EXPECT_GT(RowWhere(sandbox_.Report()["api"], "name", "cuStreamSynchronize")["count"], 0);
}

TEST_F(Hardware, AManualWindowKeepsTheScopesOfAnEarlierStreamCapture) {
  EXPECT_THAT(
      OperationCounts(Trace(CudaScenario("captured_before_window"), {{"GPUSCOPE", "manual"}})),
      IsSupersetOf(Counts{{"decode/attn: spin", 1}, {"decode/mlp: spin", 1}}));
}

TEST_F(Hardware, EachKindOfAllocationIsCountedOnce) {
  Trace(CudaScenario("allocations"));
  const json memory = sandbox_.Report()["memory"];
  for (const char* kind : {"device", "pinned", "managed"})
    EXPECT_GT(RowWhere(memory, "kind", kind)["live_bytes"], 0) << kind;
  for (const auto& [kind, count] : Counts{{"stream-ordered", 1}, {"vmm", 2}}) {
    EXPECT_EQ(RowWhere(memory, "kind", kind)["allocations"], count) << kind;
    EXPECT_EQ(RowWhere(memory, "kind", kind)["live_bytes"], 0) << kind;
  }
}

TEST_F(Hardware, WaitsAreRecordedAndPollsAreNotWaits) {
  const model::Trace trace =
      Trace(CudaScenario("syncs_and_polls"), {{"GPUSCOPE_API_CALLS", "all"}});
  std::map<int, int> waits;
  for (const model::Wait& wait : trace.waits) ++waits[wait.sync.kind];
  // Not the device's: some releases of CUPTI give it no record.
  for (const int kind : {pb::SYNC_EVENT, pb::SYNC_STREAM_WAIT_EVENT, pb::SYNC_STREAM})
    EXPECT_EQ(waits[kind], 1) << "kind " << kind;
  const json calls = sandbox_.Report()["api"];
  EXPECT_EQ(RowWhere(calls, "name", "cudaDeviceSynchronize")["count"], 1);
  EXPECT_EQ(RowWhere(calls, "name", "cudaEventQuery")["count"], 10);
}

// The bundle's programs are stripped, so this goes by module and offset.
TEST_F(Hardware, StacksLeadThroughCudaToEachCallSiteOncePerCall) {
  const model::Trace trace = Trace(CudaScenario("each_kind_of_call"));
  std::set<uint64_t> sites;
  for (const auto& [scope, stack] : StacksByScope(trace)) {
    if (scope.empty()) continue;
    EXPECT_THAT(BlameOf(trace, stack).module, ::testing::EndsWith("/cuda_scenarios")) << scope;
    sites.insert(BlameOf(trace, stack).offset);
  }
  EXPECT_THAT(sites, SizeIs(10));
  const auto calls_without = std::count(trace.call_stack.begin(), trace.call_stack.end(), 0U);
  EXPECT_THAT(trace.records.call_stacks, SizeIs(trace.call_stack.size() - calls_without));
}

TEST_F(Hardware, NvmlShowsAnAllocationOnTheOnlyDeviceWithAContext) {
  const model::Trace trace = Trace(CudaScenario("memory_grows", {"0", "100"}));
  ASSERT_FALSE(trace.state.contexts().empty());
  for (const pb::Context& context : trace.state.contexts()) EXPECT_EQ(context.device(), 0U);
  const std::vector<format::MemorySample>& samples = trace.records.memory_samples;
  ASSERT_GE(samples.size(), 2U);
  uint64_t least_bytes = UINT64_MAX;
  for (const format::MemorySample& sample : samples) {
    EXPECT_EQ(sample.device, 0U);
    least_bytes = std::min(least_bytes, sample.used_bytes);
  }
  EXPECT_GE(samples.back().used_bytes, least_bytes + (64 << 20))
      << (samples.back().device_wide != 0 ? "device-wide: is the GPU shared?" : "");
}

TEST_F(Hardware, AKilledProgramLeavesATraceThatOpensAndSaysSo) {
  const pid_t child = sandbox_.Start(CudaScenario("launches", {"1000000000"}),
                                     OnCallersGpu({{"GPUSCOPE", "1"}, {"GPUSCOPE_FORMAT", "pb"}}));
  const bool has_work = base::WaitUntil(30 * base::kSecondNs, [&] {
    usleep(20'000);
    const std::vector<std::string> files = sandbox_.Files(".gpuscope.pb");
    if (files.empty()) return false;
    const absl::StatusOr<model::Trace> trace = import::LoadTrace(files[0]);
    return trace.ok() && !trace->records.operations.empty();
  });
  kill(child, SIGKILL);
  const Outcome outcome = sandbox_.Wait(child);
  ASSERT_TRUE(has_work) << outcome.err;
  EXPECT_EQ(outcome.signal, SIGKILL);
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  EXPECT_THAT(trace.losses, Contains(Key("cut_short")));
  EXPECT_THAT(OperationCounts(trace), Contains(Key(HasSubstr("spin"))));
}

}  // namespace
}  // namespace gpuscope::testing
