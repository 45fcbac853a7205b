// What differs between CUPTI releases, and what the library asks of them all.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using absl::StrCat;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAreArray;

// All but the line about the files.
std::vector<std::string> Warnings(const Outcome& run) {
  std::vector<std::string> lines = Lines(run.err);
  const auto is_routine = [](const std::string& line) {
    return line.rfind("gpuscope: wrote", 0) == 0;
  };
  lines.erase(std::remove_if(lines.begin(), lines.end(), is_routine), lines.end());
  return lines;
}

class CuptiRelease : public ::testing::TestWithParam<std::string> {
 protected:
  model::Trace Trace(const Command& command, const Environment& settings = {}) {
    run_ = sandbox_.Trace(command, OnSimulator(settings, GetParam()));
    return sandbox_.LoadOnlyTrace();
  }
  static bool From(const char* release) { return GetParam() >= release; }
  static std::string Soname() { return "libcupti.so." + GetParam().substr(0, 2); }

  Sandbox sandbox_;
  Outcome run_;
};

TEST_P(CuptiRelease, IsNamedInTheTraceAndAskedOnlyForSafeKinds) {
  const model::Trace trace = Trace(CudaScenario("syncs_and_polls"));
  const std::vector<json> log = sandbox_.SimulatorLog();
  ExpectSameWorkAsLog(trace, log);
  EXPECT_THAT(Warnings(run_), IsEmpty());
  const std::map<std::string, uint32_t> versions = {
      {"12.1", 18},     {"12.6", 24},     {"12.8", 26},    {"12.9", 28},
      {"13.0", 130001}, {"13.2", 130202}, {"13.5", 130501}};
  EXPECT_EQ(trace.state.cupti().version(), versions.at(GetParam()));
  EXPECT_EQ(trace.state.cupti().soname(), Soname());
  EXPECT_THAT(sandbox_.Report()["api"].dump(), Not(::testing::ContainsRegex("Query|Get")));
  EXPECT_EQ(log.back()["produced"]["RUNTIME"] < 40, From("12.6")) << "polls are filtered by CUPTI";

  std::vector<std::string> kinds = {
      "CONCURRENT_KERNEL",  "MEMCPY",  "MEMCPY2",  "MEMSET", "RUNTIME", "DRIVER",
      "SYNCHRONIZATION",    "MEMORY2", "OVERHEAD", "DEVICE", "CONTEXT", "STREAM",
      "INTERNAL_LAUNCH_API"};
  const bool has_events = GetParam() != "12.9";
  if (has_events) kinds.emplace_back("CUDA_EVENT");
  EXPECT_THAT(log.back()["enabled"].get<std::vector<std::string>>(),
              UnorderedElementsAreArray(kinds));
  for (const model::Wait& wait : trace.waits) {
    EXPECT_EQ(wait.recorded_correlation != 0, has_events && wait.sync.event != format::kNoId);
  }
}

TEST_P(CuptiRelease, ABatchOfCopiesHasItsCountOnlyWhereTheRecordDoes) {
  const model::Trace trace = Trace(
      CudaScenario("copies"), {{"GPUSCOPE_SIM_DEVICES", "2"}, {"GPUSCOPE_SIM_COPY_COUNT", "3"}});
  ASSERT_THAT(trace.records.operations, SizeIs(6));
  EXPECT_EQ(trace.ShapeOf(trace.records.operations[0]).batched_copies, From("12.8") ? 3U : 0U);
}

TEST_P(CuptiRelease, AfterStopTracingIsOffWhereThatIsSafeAndOtherwiseTheReportSaysSo) {
  const model::Trace trace = Trace(CudaScenario("launches_after_stop", {"10000"}),
                                   {{"GPUSCOPE", "manual"}, {"GPUSCOPE_SIM_QUEUE_DEPTH", "0"}});
  EXPECT_EQ(OperationCounts(trace), (Counts{{"inside: spin", 5}}));
  EXPECT_EQ(sandbox_.SimulatorLog().back()["produced"]["CONCURRENT_KERNEL"],
            From("13.0") ? 5 : 10'005);
  EXPECT_EQ(sandbox_.Gpuscope({"report", "."}).out.find("cannot be paused") == std::string::npos,
            From("13.0"));
}

TEST_P(CuptiRelease, EveryCaptureIsWholeWhateverCallsAreTraced) {
  for (Environment settings :
       {Environment{{"GPUSCOPE_API_CALLS", "default"}}, Environment{{"GPUSCOPE_API_CALLS", "all"}},
        Environment{{"GPUSCOPE_API_CALLS", "launches"}},
        Environment{{"GPUSCOPE_API_CALLS", "none"}}, Environment{{"GPUSCOPE_DETAIL", "lean"}}}) {
    const std::string word = settings.begin()->second;
    SCOPED_TRACE(word);
    settings.insert({{"GPUSCOPE", "manual"}, {"GPUSCOPE_FORMAT", "pb"}});
    Sandbox sandbox;
    sandbox.Trace(CudaScenario("captures_that_pause_inside_a_call"),
                  OnSimulator(settings, GetParam()));
    const std::vector<model::Trace> traces = sandbox.LoadTraces();
    const std::vector<std::string> scopes = {"one", "two", "three"};
    ASSERT_EQ(traces.size(), scopes.size());
    for (size_t i = 0; i < traces.size(); ++i) {
      EXPECT_THAT(traces[i].losses, IsEmpty());
      EXPECT_EQ(OperationCounts(traces[i]),
                (Counts{{StrCat(word == "none" ? "" : scopes[i], ": spin"), 10}}));
      EXPECT_EQ(traces[i].records.call_stacks.empty(), word == "none" || word == "lean");
    }
  }
}

TEST_P(CuptiRelease, FlightModeWarnsOfWhatALongTraceCanMeet) {
  run_ = sandbox_.Trace(CudaScenario("launches", {"5"}),
                        OnSimulator({{"GPUSCOPE", "flight"}}, GetParam()));
  std::vector<::testing::Matcher<std::string>> expected;
  if (!From("13.5")) expected.push_back(HasSubstr("ever more host memory"));
  if (GetParam() == "13.2") expected.push_back(HasSubstr("can slow down"));
  EXPECT_THAT(Warnings(run_), UnorderedElementsAreArray(expected));
}

TEST_P(CuptiRelease, EachGraphDefectThatAppliesIsNamedOnce) {
  Trace(CudaScenario("replayed_graph"));
  std::vector<::testing::Matcher<std::string>> expected;
  if (!From("13.0")) expected.push_back(HasSubstr("before 13.0 Update 1 can crash"));
  if (!From("13.3")) expected.push_back(HasSubstr("before 13.3 leaks host memory"));
  EXPECT_THAT(Warnings(run_), UnorderedElementsAreArray(expected));
}

// The real library, with no GPU behind it. 13.2 would crash in its first call.
TEST_P(CuptiRelease, NvidiasOwnLibraryWithoutADriverThatSuitsItCostsOneLine) {
  const std::string library = Built(StrCat("cupti-releases/", GetParam(), "/lib/", Soname()));
  if (!std::filesystem::exists(library)) GTEST_SKIP() << "GPUSCOPE_CUPTI_RELEASES lacks it";
  const auto expect_warning = [&](Environment settings, const std::string& reason) {
    settings.insert({{"GPUSCOPE_CUPTI", library},
                     {"CUDA_INJECTION64_PATH", "none"},
                     {"ASAN_OPTIONS", "detect_leaks=0"}});  // NVIDIA's own
    Sandbox sandbox;
    EXPECT_THAT(Warnings(sandbox.Trace(HostScenario("nested"), settings)),
                ElementsAre(AllOf(HasSubstr(reason), HasSubstr("recording scopes only"))));
    EXPECT_THAT(sandbox.LoadOnlyTrace().records.scopes, SizeIs(8));
  };
  if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) expect_warning({}, "no CUDA driver");
  if (From("13.0")) {
    expect_warning(OnSimulator({{"GPUSCOPE_SIM_DRIVER_VERSION", "12080"}}),
                   "needs a CUDA 13 driver");
  }
  if (GetParam() != "13.2") {
    expect_warning({{"LD_LIBRARY_PATH", Built("tests/driver_without_gpu")}},
                   "CUPTI is unavailable");
  }
}

INSTANTIATE_TEST_SUITE_P(Cupti, CuptiRelease,
                         ::testing::Values("12.1", "12.6", "12.8", "12.9", "13.0", "13.2", "13.5"));

TEST(CuptiVersion, ANewerOneWithLongerRecordsGetsAWarningAndWorks) {
  Sandbox sandbox;
  const Outcome run =
      sandbox.Trace(CudaScenario("copies"),
                    OnSimulator({{"GPUSCOPE_SIM_CUPTI", "future"}, {"GPUSCOPE_SIM_DEVICES", "2"}}));
  EXPECT_THAT(Warnings(run), ElementsAre(HasSubstr("CUPTI 990000 is newer than any")));
  ExpectSameWorkAsLog(sandbox.LoadOnlyTrace(), sandbox.SimulatorLog());
}

TEST(CuptiVersion, TheFirst13IsNotPausedAndItsDeviceSyncShowsAsACall) {
  Sandbox sandbox;
  sandbox.Trace(CudaScenario("launches_after_stop", {"10"}),
                OnSimulator({{"GPUSCOPE_SIM_CUPTI", "13.0.0"}, {"GPUSCOPE", "manual"}}));
  EXPECT_TRUE(sandbox.LoadOnlyTrace().state.cupti().stays_attached());
  EXPECT_EQ(RowWhere(sandbox.Report()["api"], "name", "cudaDeviceSynchronize")["count"], 1);
}

TEST(CuptiVersion, WhereAPauseSpoilsGraphIdsItIsAvoidedOrWarnedOf) {
  const auto run = [](Sandbox& sandbox, const char* release, const char* built_in_capture) {
    return Warnings(sandbox.Trace(
        CudaScenario("graph_in_two_captures", {built_in_capture}),
        OnSimulator({{"GPUSCOPE", "manual"}, {"GPUSCOPE_SIM_STALE_GRAPH_IDS", "1"}}, release)));
  };
  for (const std::string release : {"13.0", "13.2"}) {
    Sandbox sandbox;
    EXPECT_THAT(run(sandbox, release.c_str(), "0"), IsEmpty());
    const std::vector<model::Trace> traces = sandbox.LoadTraces();
    ASSERT_THAT(traces, SizeIs(2));
    EXPECT_EQ(OperationCounts(traces[1]), (Counts{{"replay: spin", 1}}));
    EXPECT_EQ(traces[1].state.cupti().stays_attached(), release == "13.0");
  }
  Sandbox sandbox;
  EXPECT_THAT(run(sandbox, "13.0", "1"), ElementsAre(HasSubstr("to the wrong launch")));
}

TEST(CuptiBinding, TheLibraryLinksNoCudaAndKnowsNoRiskyEntryPoint) {
  Sandbox sandbox;
  const std::string library = Built("lib/libgpuscope.so");
  const std::string dynamic = sandbox.Run({"readelf", "--dynamic", library}).out;
  EXPECT_THAT(dynamic, AllOf(HasSubstr("NODELETE"), Not(HasSubstr("libcu"))));
  const std::string strings = sandbox.Run({"readelf", "--string-dump=.rodata", library}).out;
  const auto knows = [&](const std::string& name) {
    return strings.find(name + '\n') != strings.npos;
  };
  EXPECT_TRUE(knows("cuptiSubscribe"));
  for (const char* name :
       {"cuInit", "cuptiFinalize", "cuptiActivityRegisterTimestampCallback",
        "cuptiActivityPushExternalCorrelationId", "cuptiActivityEnableCudaEventDeviceTimestamps",
        "cuptiProfilerInitialize"}) {
    EXPECT_FALSE(knows(name)) << name;
  }
}

TEST(CuptiBinding, TheLibraryExportsItsInterfaceAndTheThreeHooks) {
  Sandbox sandbox;
  const std::vector<std::string> symbols =
      Lines(sandbox.Run({"nm", "-D", "--defined-only", Built("lib/libgpuscope.so")}).out);
  const auto is_hook =
      AnyOf(EndsWith(" InitializeInjection"), EndsWith(" InitializeInjectionNvtx2"),
            EndsWith(" InitializeInjectionNvtxExtension"));
  EXPECT_THAT(symbols, Contains(is_hook).Times(3));
  EXPECT_THAT(symbols, Each(AnyOf(is_hook, HasSubstr("gpuscope_"))));
}

}  // namespace
}  // namespace gpuscope::testing
