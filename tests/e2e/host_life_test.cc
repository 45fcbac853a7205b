#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Pair;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;

class HostLife : public ::testing::Test {
 protected:
  Counts ScopesOf(const std::string& scenario, const Environment& settings = {}) {
    run_ = sandbox_.Trace(HostScenario(scenario), settings);
    const model::Trace trace = sandbox_.LoadOnlyTrace();
    EXPECT_THAT(trace.losses, IsEmpty());
    return ScopeCounts(trace);
  }

  Sandbox sandbox_;
  Outcome run_;
};

struct Ending {
  const char* how;
  int exit_status;
  int signal;
  bool is_orderly;
};

class Endings : public HostLife, public ::testing::WithParamInterface<Ending> {};

TEST_P(Endings, KeepTheirStatusAndLeaveATraceThatSaysHowWholeItIs) {
  const Ending ending = GetParam();
  run_ =
      sandbox_.Run(CudaScenario("ending", {ending.how}),
                   OnSimulator({{"GPUSCOPE", "1"},
                                {"GPUSCOPE_SIM_DEVICES", "2"},
                                {"GPUSCOPE_SIM_LATE_FLUSH", "aborts"},
                                // Calling exit in a handler is unsafe in itself, and hosts do it.
                                {"TSAN_OPTIONS", "report_signal_unsafe=0"}}));
  EXPECT_EQ(run_.exit_status, ending.exit_status) << ending.how << "\n" << run_.err;
  EXPECT_EQ(run_.signal, ending.signal) << ending.how;
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  EXPECT_EQ(ScopeAt(trace, "main").state,
            ending.how == std::string("return") ? pb::SCOPE_CLOSED : pb::SCOPE_OPEN);
  if (ending.is_orderly) {
    ExpectSameWorkAsLog(trace, sandbox_.SimulatorLog());
    EXPECT_EQ(OperationCounts(trace), (Counts{{"main: spin", 3}}));
  } else {
    EXPECT_THAT(trace.losses, ElementsAre(Pair("cut_short", 1)));
    EXPECT_THAT(OperationCounts(trace), ElementsAre(Pair("main: spin", Ge(1))));
    EXPECT_THAT(sandbox_.Gpuscope({"report", "."}).out,
                AllOf(HasSubstr("cut_short"), HasSubstr("main (open)")));
  }
}

INSTANTIATE_TEST_SUITE_P(Every, Endings,
                         ::testing::Values(Ending{"return", 0, 0, true}, Ending{"exit", 3, 0, true},
                                           Ending{"exit in handler", 5, 0, true},
                                           Ending{"_exit", 4, 0, false},
                                           Ending{"abort", -1, SIGABRT, false},
                                           Ending{"SIGSEGV", -1, SIGSEGV, false},
                                           Ending{"SIGTERM", -1, SIGTERM, false},
                                           Ending{"SIGKILL", -1, SIGKILL, false}));

class EndlessKernel : public HostLife, public ::testing::WithParamInterface<std::string> {};

TEST_P(EndlessKernel, HoldsUpNeitherStopNorExitAndIsAccountedFor) {
  run_ = sandbox_.Trace(CudaScenario("kernel_never_ends"),
                        OnSimulator({{"GPUSCOPE_SIM_FORCED_FLUSH", GetParam()}}));
  EXPECT_EQ(run_.out, "stopped\n");
  const json report = sandbox_.Report();
  ASSERT_THAT(report["losses"], SizeIs(1));
  if (GetParam() == "blocks") {
    EXPECT_EQ(report["losses"][0]["reason"], "cupti_buffer_withheld");
  } else {
    EXPECT_EQ(report["losses"][0]["reason"], "unfinished_work");
    EXPECT_EQ(report["unfinished"],
              json::parse(R"json([{"name": "spin(unsigned long)", "count": 1}])json"));
    EXPECT_EQ(report["kernel_sum_ns"], 1000);
  }
}

INSTANTIATE_TEST_SUITE_P(ForcedFlush, EndlessKernel,
                         ::testing::Values("zero", "started", "blocks"));

TEST_F(HostLife, ErrnoSignalsLocaleAndOutputAreAsWithoutUs) {
  const Outcome off = sandbox_.Run(CudaScenario("host_state"), OnSimulator());
  EXPECT_THAT(off.out, HasSubstr("C.UTF-8"));
  EXPECT_EQ(sandbox_.Trace(CudaScenario("host_state"), OnSimulator()).out, off.out);
}

TEST_F(HostLife, OurThreadsTakeNoneOfTheHostsSignals) {
  EXPECT_EQ(ScopesOf("waits_for_signal"), (Counts{{"main", 1}}));
}

TEST_F(HostLife, OurThreadsDoNotKeepTheProcessAlive) {
  if (kSanitized) GTEST_SKIP() << "sanitizers do not support a main thread that ends first";
  EXPECT_EQ(ScopesOf("main_thread_exits_first"), (Counts{{"last thread", 1}}));
  EXPECT_EQ(run_.out, "done\n");
}

TEST_F(HostLife, AStderrThatNobodyReadsNeitherKillsNorHangsIt) {
  sandbox_.Trace(HostScenario("stderr_is_a_broken_pipe"));
  sandbox_.Trace(HostScenario("stderr_is_a_full_pipe"));
  EXPECT_THAT(sandbox_.Files(".json"), SizeIs(2));
}

TEST_F(HostLife, ADaemonKeepsItsFilesAndWeKeepOurs) {
  EXPECT_EQ(ScopesOf("becomes_a_daemon"), (Counts{{"before", 1}, {"after", 1}}));
  EXPECT_EQ(ReadFile(sandbox_.folder() / "own"), "");
}

TEST_F(HostLife, ScopesWorkInStaticAndThreadLocalConstructorsAndDestructors) {
  EXPECT_EQ(ScopesOf("constructors_and_destructors", {{"STATIC_SCOPES", "1"}}),
            (Counts{{"static in", 1},
                    {"static out", 1},
                    {"thread in", 1},
                    {"thread out", 1},
                    {"key destructor", 1}}));
}

TEST_F(HostLife, ExceptionsCloseTheScopesThatTheyPassThrough) {
  EXPECT_EQ(ScopesOf("exceptions"), (Counts{{"level", 1},
                                            {"level/level", 1},
                                            {"level/level/level", 1},
                                            {"range", 3},
                                            {"caught", 1}}));
}

TEST_F(HostLife, AThreadOlderThanTheCaptureKeepsItsOpenScopes) {
  EXPECT_EQ(ScopesOf("thread_older_than_capture", {{"GPUSCOPE", "manual"}}),
            (Counts{{"loop", 1}, {"loop/work", 1}}));
}

TEST_F(HostLife, APluginThatLinksUsCanBeLoadedAndUnloaded) {
  sandbox_.Trace(
      {Built("tests/unlinked_scenarios"), "loads_and_unloads_plugin", Built("tests/libplugin.so")},
      OnSimulator());
  EXPECT_EQ(ScopeCounts(sandbox_.LoadOnlyTrace()), (Counts{{"in plugin", 20}}));
}

TEST_F(HostLife, LinkedAndAlsoInjectedFromAnotherCopyItRecordsOnce) {
  const std::string copy = sandbox_.folder() / "../renamed.so";
  std::filesystem::copy_file(Built("lib/libgpuscope.so"), copy);
  const std::string same_name = sandbox_.folder() / "../libgpuscope.so.1";
  std::filesystem::copy_file(copy, same_name);
  for (const std::string& path : {Built("lib/libgpuscope.so.1"), same_name, copy}) {
    Sandbox sandbox;
    sandbox.Trace(CudaScenario("gpu_runs_behind"),
                  OnSimulator({{"CUDA_INJECTION64_PATH", path}, {"NVTX_INJECTION64_PATH", path}}));
    const model::Trace trace = sandbox.LoadOnlyTrace();
    EXPECT_EQ(OperationCounts(trace), (Counts{{"left: spin", 2}, {"right: spin", 2}})) << path;
    EXPECT_EQ(ScopeCounts(trace),
              (Counts{{"left", 1}, {"right", 1}, {"waiting", 2}, {"whole thread", 2}}))
        << path;
  }
}

// Whether the program links the library, or runs under `gpuscope record`.
class Forks : public HostLife, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer's allocator can be forked with its lock held";
  }

  std::vector<model::Trace> Trace(const std::string& scenario) {
    const Command recorded = {Built("bin/gpuscope"), "record", Built("tests/unlinked_scenarios"),
                              scenario};
    sandbox_.Trace(GetParam() ? CudaScenario(scenario) : recorded, OnSimulator());
    return sandbox_.LoadTraces();
  }
};

TEST_P(Forks, WorkersForkedBeforeCudaEachGetATrace) {
  std::vector<Counts> work;
  for (const model::Trace& trace : Trace("workers_forked_before_cuda")) {
    EXPECT_THAT(trace.losses, IsEmpty());
    EXPECT_THAT(trace.records.scopes, SizeIs(1));
    work.push_back(OperationCounts(trace));
  }
  const Counts worker = {{"worker: spin", 1}};
  EXPECT_THAT(work, UnorderedElementsAre(IsEmpty(), worker, worker, worker));
}

TEST_P(Forks, AChildForkedAfterCudaIsInert) {
  const std::vector<model::Trace> traces = Trace("fork_after_cuda");
  ASSERT_THAT(traces, SizeIs(1));
  EXPECT_EQ(OperationCounts(traces[0]), (Counts{{"before: spin", 1}, {"after: spin", 1}}));
  EXPECT_EQ(ScopeCounts(traces[0]), (Counts{{"before", 1}, {"after", 1}}));
  EXPECT_THAT(traces[0].losses, IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Linked, Forks, ::testing::Bool());

TEST_F(HostLife, ForkAtAnyMomentLeavesParentAndChildrenSound) {
  if (kSanitized) GTEST_SKIP() << "sanitizers' allocators deadlock when a busy process forks";
  sandbox_.Trace(HostScenario("fork_storm", {"300"}), {{"GPUSCOPE_FORMAT", "pb"}});
  int children = 0;
  for (const model::Trace& trace : sandbox_.LoadTraces()) {
    EXPECT_THAT(trace.losses, IsEmpty());
    const Counts scopes = ScopeCounts(trace);
    EXPECT_THAT(scopes,
                AnyOf(ElementsAre(Pair("child", 1)), ElementsAre(Key("busy"), Pair("parent", 1))));
    children += static_cast<int>(scopes.count("child"));
  }
  EXPECT_EQ(children, 100);
}

}  // namespace
}  // namespace gpuscope::testing
