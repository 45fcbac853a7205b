#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "core/model/names.h"
#include "programs/hostile_names.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;

class GpuWork : public ::testing::Test {
 protected:
  model::Trace Trace(const std::string& scenario, const Environment& settings = {}) {
    run_ = sandbox_.Trace(CudaScenario(scenario), OnSimulator(settings));
    return sandbox_.LoadOnlyTrace();
  }

  Sandbox sandbox_;
  Outcome run_;
};

// Settings for what real CUPTI may or may not do.
class LaunchForms : public GpuWork, public ::testing::WithParamInterface<Environment> {};

TEST_P(LaunchForms, AllJoinAndEachCallCountsOnce) {
  const model::Trace trace = Trace("launch_forms", GetParam());
  ExpectSameWorkAsLog(trace, sandbox_.SimulatorLog());
  Counts calls;
  for (size_t row = 0; row < trace.records.calls.size(); ++row) {
    if (trace.call_scope[row] == model::kNoRow) continue;
    ++calls[model::PathName(trace.records, trace.scope_path[trace.call_scope[row]]) + ": " +
            std::string(trace.records.strings[trace.records.calls[row].name])];
  }
  EXPECT_EQ(calls, (Counts{{"chevrons: cudaLaunchKernel", 1},
                           {"runtime: cudaLaunchKernel", 1},
                           {"runtime Ex: cudaLaunchKernelExC", 1},
                           {"cooperative: cudaLaunchCooperativeKernel", 1},
                           {"per thread: cudaLaunchKernel", 1},
                           {"driver: cuLaunchKernel", 1},
                           {"driver Ex: cuLaunchKernelEx", 1}}));
  EXPECT_EQ(OperationCounts(trace), (Counts{{"chevrons: spin", 1},
                                            {"runtime: spin", 1},
                                            {"runtime Ex: spin", 1},
                                            {"cooperative: spin", 1},
                                            {"per thread: spin", 1},
                                            {"driver: spin", 1},
                                            {"driver Ex: spin", 1}}));
}

INSTANTIATE_TEST_SUITE_P(
    Cupti, LaunchForms,
    ::testing::Values(Environment{}, Environment{{"GPUSCOPE_SIM_NESTED_RECORDS", "1"}},
                      Environment{{"GPUSCOPE_SIM_LAUNCH_ID", "__cudaLaunchKernel"}},
                      Environment{{"GPUSCOPE_SIM_BUFFER_ORDER", "reversed"},
                                  {"GPUSCOPE_SIM_NESTED_RECORDS", "1"}},
                      Environment{{"GPUSCOPE_SIM_SKEW_NS", "50000"}}));

TEST_F(GpuWork, AKernelKeepsItsLaunchShape) {
  Trace("launch_forms");
  const std::vector<json> kernels = EventsIn(ReadJson(sandbox_.Files(".json")[0]), "kernel");
  ASSERT_THAT(kernels, SizeIs(7));
  const json& arguments = kernels[1]["args"];
  EXPECT_EQ(arguments["grid"], json({2, 3, 4}));
  EXPECT_EQ(arguments["block"], json({5, 6, 7}));
  EXPECT_EQ(arguments["shared memory"], 96);
  EXPECT_GT(arguments["registers per thread"], 0);
}

TEST_F(GpuWork, WorkGoesToTheScopeThatLaunchedItNotTheOneOpenWhileItRan) {
  EXPECT_EQ(OperationCounts(Trace("gpu_runs_behind")),
            (Counts{{"left: spin", 2}, {"right: spin", 2}}));
  const json scopes = sandbox_.Report()["scopes"];
  EXPECT_EQ(RowWhere(scopes, "path", "left")["gpu_ns"], 21'000'000);
  EXPECT_EQ(RowWhere(scopes, "path", "waiting")["gpu_ns"], 0);
  EXPECT_EQ(RowWhere(scopes, "path", "whole thread")["gpu_ns"], 42'000'000);
}

TEST_F(GpuWork, AGraphReplayedOverManyBuffersYieldsNothingAtCaptureTime) {
  const model::Trace trace = Trace("replayed_graph");
  const std::vector<json> log = sandbox_.SimulatorLog();
  ExpectSameWorkAsLog(trace, log);
  EXPECT_GT(log.back()["buffers_completed"], 1);
  EXPECT_EQ(OperationCounts(trace),
            (Counts{{"replay: spin", 300}, {"replay: Memcpy DtoD (Device -> Device)", 100}}));
  std::map<uint32_t, int> per_launch;
  for (const uint32_t call : trace.operation_call) ++per_launch[call];
  EXPECT_THAT(per_launch, AllOf(SizeIs(100), Each(Pair(::testing::_, 4))));
  EXPECT_EQ(RowWhere(sandbox_.Report()["api"], "name", "cudaGraphLaunch")["count"], 100);
}

TEST_F(GpuWork, ScopesOpenAtCaptureSurviveIntoReplaysInALaterWindow) {
  Trace("captured_before_window", {{"GPUSCOPE", "manual"}});
  const json scopes = sandbox_.Report()["scopes"];
  EXPECT_THAT(scopes, SizeIs(3));
  EXPECT_EQ(RowWhere(scopes, "path", "decode")["gpu_ns"], 8000);
  EXPECT_EQ(RowWhere(scopes, "path", "decode/attn")["gpu_ns"], 3000);
  EXPECT_EQ(RowWhere(scopes, "path", "decode/mlp")["gpu_ns"], 5000);
}

TEST_F(GpuWork, CopiesHaveDirectionSizeAndKindOfMemory) {
  const model::Trace trace = Trace("copies", {{"GPUSCOPE_SIM_DEVICES", "2"}});
  ExpectSameWorkAsLog(trace, sandbox_.SimulatorLog());
  const json report = sandbox_.Report();
  Counts bytes;
  for (const json& row : report["copies"]) bytes[row["name"]] = row["bytes"];
  EXPECT_EQ(bytes, (Counts{{"Memcpy HtoD (Pageable -> Device)", 100},
                           {"Memcpy HtoD (Pinned -> Device)", 200},
                           {"Memcpy DtoH (Device -> Pageable)", 300},
                           {"Memcpy DtoD (Device -> Device)", 400},
                           {"Memcpy PtoP (Device -> Device)", 500},
                           {"Memset (Device)", 600}}));
  const json copies = EventsIn(ReadJson(sandbox_.Files(".json")[0]), "gpu_memcpy");
  const json& peer = RowWhere(copies, "name", "Memcpy PtoP (Device -> Device)")["args"];
  EXPECT_EQ(peer["fromDevice"], 0);
  EXPECT_EQ(peer["toDevice"], 1);
}

class Allocations : public GpuWork, public ::testing::WithParamInterface<std::string> {};

TEST_P(Allocations, EachKindIsCountedOnceWhetherOrNotVmmHasRecords) {
  Trace("allocations", {{"GPUSCOPE_SIM_VMM_RECORDS", GetParam()}});
  const json report = sandbox_.Report();
  std::map<std::string, std::vector<int>> found;
  for (const json& row : report["memory"]) {
    found[row["kind"]] = {row["allocations"], row["frees"], row["peak_bytes"], row["live_bytes"]};
  }
  EXPECT_THAT(found, UnorderedElementsAre(Pair("device", ElementsAre(2, 1, 3072, 2048)),
                                          Pair("pinned", ElementsAre(1, 0, 4096, 4096)),
                                          Pair("managed", ElementsAre(1, 0, 8192, 8192)),
                                          Pair("stream-ordered", ElementsAre(1, 1, 16384, 0)),
                                          Pair("vmm", ElementsAre(2, 2, 4 << 20, 0))));
}

INSTANTIATE_TEST_SUITE_P(Cupti, Allocations, ::testing::Values("none", "create", "map"));

TEST_F(GpuWork, SyncsAreRecordedAndPollsAndGettersAreLeftOut) {
  const model::Trace trace = Trace("syncs_and_polls");
  ExpectSameWorkAsLog(trace, sandbox_.SimulatorLog());
  EXPECT_THAT(trace.waits, SizeIs(4));
  EXPECT_THAT(sandbox_.Report()["api"].dump(), Not(ContainsRegex("Query|Get")));

  const json chrome = ReadJson(sandbox_.Files(".json")[0]);
  const json wait = RowWhere(EventsIn(chrome, "cuda_sync"), "name", "Stream Wait Event")["args"];
  EXPECT_EQ(wait["wait_on_stream"], EventsIn(chrome, "kernel")[0]["args"]["stream"]);
  EXPECT_EQ(
      wait["wait_on_cuda_event_record_corr_id"],
      RowWhere(EventsIn(chrome, "cuda_runtime"), "name", "cudaEventRecord")["args"]["correlation"]);
}

TEST_F(GpuWork, GettersThatCanBeSlowAreRecorded) {
  Trace("slow_getters");
  const json calls = sandbox_.Report()["api"];
  for (const char* name : {"cudaMemGetInfo", "cuMemGetInfo_v2", "cudaGetDeviceProperties",
                           "cudaFuncGetAttributes", "cudaDeviceGetAttribute"}) {
    EXPECT_EQ(RowWhere(calls, "name", name)["count"], 1);
  }
}

TEST_F(GpuWork, AllCallsCanBeAskedForAndPollsAreStillNotWaits) {
  EXPECT_THAT(Trace("syncs_and_polls", {{"GPUSCOPE_API_CALLS", "all"}}).waits, SizeIs(4));
  const json calls = sandbox_.Report()["api"];
  for (const char* name :
       {"cudaEventQuery", "cudaStreamQuery", "cudaGetDevice", "cudaGetLastError"}) {
    EXPECT_EQ(RowWhere(calls, "name", name)["count"], 10);
  }
}

TEST_F(GpuWork, StreamsContextsAndOverheadAreRecorded) {
  const model::Trace trace = Trace("syncs_and_polls");
  ASSERT_EQ(trace.state.contexts_size(), 1);
  std::map<uint32_t, bool> non_blocking;
  for (const format::Stream& stream : trace.records.streams)
    non_blocking[stream.stream] = stream.non_blocking != 0;
  EXPECT_FALSE(non_blocking[trace.state.contexts(0).default_stream()]);
  EXPECT_THAT(non_blocking, Contains(Pair(::testing::_, true)).Times(2));
  EXPECT_THAT(sandbox_.Report()["overhead"], Not(IsEmpty()));
}

TEST_F(GpuWork, HostileNamesComeBackUnchangedFromProtobuf) {
  const model::Trace trace = Trace("hostile_names");
  const format::Records& records = trace.records;
  std::vector<std::string> scopes, kernels, threads;
  for (const format::Scope& scope : records.scopes) {
    if (scope.kind != pb::SCOPE_NESTED) continue;
    const std::string& name = scopes.emplace_back(records.strings[records.sites[scope.site].name]);
    EXPECT_THAT(ArgumentsOf(trace, scope), ElementsAre(absl::StrCat(name, "=\"", name, "\"")));
  }
  for (const auto& kernel : records.operations)
    kernels.emplace_back(records.strings[trace.ShapeOf(kernel).name]);
  for (const format::Thread& thread : records.threads)
    threads.emplace_back(records.strings[thread.name]);
  EXPECT_THAT(scopes, UnorderedElementsAreArray(HostileNames()));
  EXPECT_THAT(kernels, UnorderedElementsAreArray(HostileNames()));
  EXPECT_THAT(threads, IsSupersetOf(HostileNames()));
  EXPECT_THAT(trace.losses, IsEmpty());
}

TEST_F(GpuWork, HostileNamesStayTextInJsonAndOnATerminal) {
  Trace("hostile_names");
  std::vector<std::string> valid = HostileNames();
  for (std::string& name : valid) absl::StrReplaceAll({{"\xFF", "\uFFFD"}}, &name);
  const auto names_in = [](const json& rows) {
    std::vector<std::string> names;
    for (const json& row : rows) names.push_back(row["name"]);
    return names;
  };
  const json chrome = ReadJson(sandbox_.Files(".json")[0]);
  EXPECT_THAT(names_in(EventsIn(chrome, "kernel")), UnorderedElementsAreArray(valid));
  EXPECT_THAT(names_in(EventsIn(chrome, "user_annotation")), UnorderedElementsAreArray(valid));
  EXPECT_THAT(names_in(sandbox_.Report()["kernels"]), UnorderedElementsAreArray(valid));
  const std::string text = sandbox_.Gpuscope({"report", "."}).out;
  EXPECT_EQ(text.find_first_of("\x01\x1B\xFF"), text.npos);
  EXPECT_THAT(text, HasSubstr("new\\x0aline"));
}

TEST_F(GpuWork, AScopeThatIsNeverClosedIsReportedAndChargedNothing) {
  EXPECT_EQ(OperationCounts(Trace("leaked_scopes")), (Counts{{"step: spin", 10}}));
  const json report = sandbox_.Report();
  EXPECT_THAT(report["scopes"], SizeIs(1));
  const json& finding = RowWhere(report["findings"], "kind", "unclosed_scope");
  EXPECT_EQ(finding["scope"], "step/leaked");
  EXPECT_EQ(finding["count"], 10);
  EXPECT_EQ(finding["stack"][0]["line"], std::stoi(run_.out));
}

TEST_F(GpuWork, ALongRunIsWrittenAsJsonPartsThatEachStandAlone) {
  constexpr int kLaunches = 20'000;
  sandbox_.Trace(CudaScenario("launches", {std::to_string(kLaunches)}),
                 OnSimulator({{"GPUSCOPE_MEMORY", "8MiB"}}));
  ASSERT_THAT(sandbox_.LoadOnlyTrace().losses, IsEmpty());
  ASSERT_THAT(sandbox_.Files(".0.part0003.json"), SizeIs(1));
  size_t kernels = 0;
  for (const std::string& part : sandbox_.Files(".json")) {
    SCOPED_TRACE(part);
    const json chrome = ReadJson(part);
    const size_t here = EventsIn(chrome, "kernel").size();
    kernels += here;
    if (here == 0) continue;
    EXPECT_EQ(EventsIn(chrome, "ac2g").size(), 2 * here);
    EXPECT_EQ(EventsIn(chrome, "gpu_user_annotation").size(), here + 1);
    EXPECT_EQ(RowWhere(EventsIn(chrome, "user_annotation"), "name", "all")["ph"], "X");
  }
  EXPECT_EQ(kernels, size_t{kLaunches});
}

}  // namespace
}  // namespace gpuscope::testing
