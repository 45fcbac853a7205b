#include <gmock/gmock.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/clock.h"
#include "support/blame.h"
#include "support/sandbox.h"
#include "support/views.h"
#include "tools/import/cut.h"
#include "tools/symbols/symbolizer.h"

namespace gpuscope::testing {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::MatchesRegex;
using ::testing::SizeIs;

class Stacks : public ::testing::Test {
 protected:
  model::Trace Resolved(std::vector<std::string> folders = {}) const {
    model::Trace trace = sandbox_.LoadOnlyTrace();
    symbols::Symbolizer(std::move(folders)).Resolve(trace);
    return trace;
  }
  model::Trace Trace(const Command& command, const Environment& settings = {}) {
    sandbox_.Trace(command, OnSimulator(settings));
    return Resolved();
  }

  Sandbox sandbox_;
};

uint32_t LineOfScope(const model::Trace& trace, const std::string& path) {
  return trace.records.sites[ScopeAt(trace, path).site].line;
}

TEST_F(Stacks, EachBlockingCallHasOneAtItsOwnLineAndThoseOfLaunchesAreKeptApart) {
  const model::Trace trace =
      Trace(CudaScenario("each_kind_of_call"), {{"GPUSCOPE_SIM_NESTED_RECORDS", "1"}});
  EXPECT_THAT(trace.records.call_stacks, SizeIs(10));
  EXPECT_THAT(StacksByScope(trace), SizeIs(10));
  for (const auto& [scope, stack] : StacksByScope(trace)) {
    EXPECT_EQ(model::PlaceName(BlameOf(trace, stack)),
              StrCat("each_kind_of_call at stack_scenarios.cc:", LineOfScope(trace, scope)));
    EXPECT_THAT(BlameOf(trace, stack).file, MatchesRegex("/.*/tests/programs/stack_scenarios.cc"));
  }
  for (const format::CallStack& row : trace.records.call_stacks)
    EXPECT_EQ(BlameOf(trace, row.stack).function, "each_kind_of_call");
}

TEST_F(Stacks, ARareCallSiteIsToldFromAFrequentOneThatDiffersInOneOuterFrame) {
  const model::Trace trace =
      Trace(CudaScenario("rare_among_frequent", {"5000"}), {{"GPUSCOPE_FORMAT", "pb"}});
  EXPECT_THAT(trace.records.call_stacks, SizeIs(5001));
  EXPECT_THAT(StacksByScope(trace), ElementsAre(Key("frequent"), Key("rare")));
  for (const auto& [scope, stack] : StacksByScope(trace)) {
    const std::vector<model::SourceLine> lines = model::BlamedLines(trace.records, stack);
    EXPECT_EQ(lines.at(0).function, "Wait");
    EXPECT_EQ(lines.at(1).line, LineOfScope(trace, scope));
  }
}

TEST_F(Stacks, UnwindingIsRateLimitedAndOtherKindsOfCallAreSpared) {
  const int64_t start_ns = base::MonotonicNs();
  const model::Trace trace =
      Trace(CudaScenario("ever_new_stacks", {"10000"}), {{"GPUSCOPE_FORMAT", "pb"}});
  const size_t regained = (base::MonotonicNs() - start_ns) / (20 * base::kMillisecondNs);
  EXPECT_GT(trace.records.call_stacks.size(), 1024U);
  EXPECT_LE(trace.records.call_stacks.size(), 1025 + regained);
  EXPECT_THAT(StacksByScope(trace), Contains(Key("allocate")));
  EXPECT_THAT(trace.losses, IsEmpty());
}

TEST_F(Stacks, AWindowHasThoseOfItsOwnCalls) {
  const model::Trace trace = Trace(CudaScenario("waits_around_a_window"), {{"GPUSCOPE", "manual"}});
  EXPECT_THAT(trace.records.call_stacks, SizeIs(1));
  EXPECT_THAT(StacksByScope(trace), ElementsAre(Key("inside")));
}

TEST_F(Stacks, LeaveTheHostsDescriptorsSignalMaskAndErrnoAlone) {
  const model::Trace trace = Trace(CudaScenario("stacks_after_reusing_descriptors"));
  ASSERT_THAT(trace.records.memory, SizeIs(2));
  for (const format::MemoryEvent& row : trace.records.memory)
    EXPECT_EQ(BlameOf(trace, row.stack).function, "Track");
  EXPECT_NE(trace.records.memory[0].thread, trace.records.memory[1].thread);
  EXPECT_EQ(trace.records.memory[0].thread, trace.state.process().pid());
}

TEST_F(Stacks, AChildForkedMeanwhileCanTakeItsOwn) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers' own locks do not survive a fork";
  sandbox_.Trace(CudaScenario("forks_while_taking_stacks"),
                 OnSimulator({{"GPUSCOPE_FORMAT", "pb"}}));
}

TEST_F(Stacks, HostFunctionsAndLoadsOfCodeHaveOne) {
  const model::Trace trace = Trace(CudaScenario("host_function_and_module"));
  for (const char* scope : {"host function", "module"}) {
    EXPECT_EQ(BlameOf(trace, StacksByScope(trace).at(scope)).line, LineOfScope(trace, scope));
  }
  EXPECT_THAT(trace.sampled_stacks, IsEmpty());
}

class LaunchStacks : public Stacks {
 protected:
  // How many each scope has. Expects each to blame the line of its scope.
  static Counts CountByScope(const model::Trace& trace) {
    Counts counts;
    for (const auto& [call, stack] : trace.sampled_stacks) {
      if (trace.call_scope[call] == model::kNoRow) continue;
      const format::Site& site =
          trace.records.sites[trace.records.scopes[trace.call_scope[call]].site];
      const std::string scope(trace.records.strings[site.name]);
      EXPECT_EQ(trace.call_stack[call], 0U);
      if (counts[scope]++ > 0) continue;
      EXPECT_EQ(model::PlaceName(BlameOf(trace, stack)),
                StrCat("each_kind_of_launch at launch_scenarios.cu:", site.line));
    }
    EXPECT_TRUE(absl::c_is_sorted(trace.sampled_stacks));
    return counts;
  }
};

TEST_F(LaunchStacks, BlameTheLineOfEachLaunchEvenAfterThousandsAndAfterACut) {
  model::Trace trace = Trace(CudaScenario("each_kind_of_launch"),
                             {{"GPUSCOPE_SIM_NESTED_RECORDS", "1"}, {"GPUSCOPE_FORMAT", "pb"}});
  Counts expected = {{"plain", 5000}, {"same kernel", 1}, {"c", 1},    {"template", 1},
                     {"local", 1},    {"driver", 1},      {"graph", 1}};
  EXPECT_EQ(CountByScope(trace), expected);
  import::CutTrace(trace, {ScopeAt(trace, "same kernel").start_ns});
  expected.erase("plain");
  EXPECT_EQ(CountByScope(trace), expected);
}

TEST_F(LaunchStacks, AreTakenAsEachCaptureStartsAndThenMostLaunchesHaveNoCallback) {
  constexpr int kLaunches = 100'000;
  const int64_t start_ns = base::MonotonicNs();
  sandbox_.Trace(CudaScenario("bursts_of_launches", {"2", StrCat(kLaunches / 1000)}),
                 OnSimulator({{"GPUSCOPE", "manual"}, {"GPUSCOPE_FORMAT", "pb"}}));
  const size_t later_windows = (base::MonotonicNs() - start_ns) / (2 * base::kSecondNs);
  const std::vector<model::Trace> traces = sandbox_.LoadTraces();
  ASSERT_THAT(traces, SizeIs(2));
  for (const model::Trace& trace : traces) {
    EXPECT_GE(trace.records.launch_stacks.size(), 8192U);
    EXPECT_LE(trace.records.launch_stacks.size(), 8192 + 2048 * later_windows);
  }
  // With callbacks, a launch has four: it enters and leaves the runtime and the driver.
  EXPECT_LT(sandbox_.SimulatorLog().back()["api_callbacks"], 2 * kLaunches * 4 / 2);
}

class SkippedStacks : public Stacks,
                      public ::testing::WithParamInterface<Environment::value_type> {};

TEST_P(SkippedStacks, LeaveLaunchesAndPollsWithoutCallbacks) {
  for (const char* scenario : {"each_kind_of_launch", "each_kind_of_poll"}) {
    Sandbox sandbox;
    sandbox.Trace(CudaScenario(scenario, {"returns"}), OnSimulator({GetParam()}));
    const model::Trace trace = sandbox.LoadOnlyTrace();
    EXPECT_THAT(trace.records.launch_stacks, IsEmpty());
    EXPECT_THAT(trace.records.poll_runs, IsEmpty());
    EXPECT_EQ(sandbox.SimulatorLog().back()["api_callbacks"], 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Settings, SkippedStacks,
                         ::testing::Values(Environment::value_type("GPUSCOPE_SKIP", "stacks"),
                                           Environment::value_type("GPUSCOPE_DETAIL", "lean")),
                         [](const auto& each) { return each.param.second; });

class PollRuns : public Stacks {
 protected:
  static void ExpectOneForEachWait(const model::Trace& trace) {
    const std::pair<const char*, const char*> expected[] = {{"event", "cudaEventQuery"},
                                                            {"stream", "cudaStreamQuery"},
                                                            {"driver event", "cuEventQuery"},
                                                            {"driver stream", "cuStreamQuery"}};
    ASSERT_THAT(trace.records.poll_runs, SizeIs(std::size(expected)));
    auto run = trace.records.poll_runs.begin();
    for (const auto& [path, call] : expected) {
      const format::Scope& scope = ScopeAt(trace, path);
      EXPECT_EQ(trace.records.strings[run->name], call);
      EXPECT_EQ(run->thread, scope.thread);
      EXPECT_GE(run->count, 4U);
      EXPECT_GE(run->start_ns, scope.start_ns);
      EXPECT_GT(run->duration_ns, 0);
      EXPECT_LE(run->end_ns(), scope.end_ns());
      EXPECT_EQ(model::PlaceName(BlameOf(trace, run->stack)),
                StrCat("each_kind_of_poll at poll_scenarios.cc:", LineOfScope(trace, path)));
      ++run;
    }
  }
};

TEST_F(PollRuns, CoverEachWaitFromItsFirstPollToItsLast) {
  const model::Trace trace =
      Trace(CudaScenario("each_kind_of_poll", {"returns"}), {{"GPUSCOPE_API_CALLS", "all"}});
  ExpectOneForEachWait(trace);
  for (const format::PollRun& run : trace.records.poll_runs) {
    if (trace.records.strings[run.name] != "cudaStreamQuery") continue;
    EXPECT_EQ(run.count, absl::c_count_if(trace.records.calls, [&](const format::Call& call) {
                return call.name == run.name;
              }));
  }
}

TEST_F(PollRuns, AreTheSameOnEachRelease) {
  for (const char* release : {"12.1", "12.6", "12.8", "12.9", "13.0", "13.2", "13.5"}) {
    SCOPED_TRACE(release);
    for (const std::string& file : sandbox_.Files("")) fs::remove(file);
    sandbox_.Trace(CudaScenario("each_kind_of_poll", {"returns"}), OnSimulator({}, release));
    ExpectOneForEachWait(Resolved());
  }
}

TEST_F(PollRuns, AreInASnapshot) {
  ExpectOneForEachWait(Trace(CudaScenario("each_kind_of_poll", {"snapshot"}),
                             {{"GPUSCOPE", "flight"}, {"GPUSCOPE_WINDOW", "1h"}}));
}

TEST_F(PollRuns, AreInACrashFile) {
  sandbox_.Run(
      CudaScenario("each_kind_of_poll", {"dies"}),
      OnSimulator(
          {{"GPUSCOPE", "flight"}, {"GPUSCOPE_TRIGGER", "crash"}, {"GPUSCOPE_WINDOW", "1h"}}));
  ExpectOneForEachWait(Resolved());
}

TEST_F(PollRuns, DoNotSpanABlockingCall) {
  EXPECT_THAT(Trace(CudaScenario("polls_that_are_no_wait")).records.poll_runs, IsEmpty());
}

// Traces a copy of a plugin, which a test can then tamper with.
class Symbols : public Stacks {
 protected:
  void Install(const std::string& variant) {
    fs::remove(plugin_);
    fs::copy(Built(StrCat("tests/libstack_plugin", variant, ".so")), plugin_);
  }
  void TracePlugin(const std::string& variant = "") {
    Install(variant);
    sandbox_.Trace(CudaScenario("plugins_in_turn", {"1", "./plugin.so"}), OnSimulator());
  }
  void Objcopy(Command arguments) {
    arguments.insert(arguments.begin(), GPUSCOPE_OBJCOPY);
    ASSERT_EQ(sandbox_.Run(arguments).exit_status, 0);
  }
  // The place of each block: the local one, the exported one, and the inlined one.
  std::vector<std::string> Places(std::vector<std::string> folders = {}) const {
    const model::Trace trace = Resolved(std::move(folders));
    std::vector<std::string> places;
    places.reserve(trace.records.memory.size());
    for (const format::MemoryEvent& row : trace.records.memory)
      places.push_back(model::PlaceName(BlameOf(trace, row.stack)));
    return places;
  }
  std::vector<std::string> TruePlaces() const {
    const char* const functions[] = {"cache::Local", "RunPlugin", "cache::Inlined"};
    const model::Trace trace = sandbox_.LoadOnlyTrace();
    std::vector<std::string> places;
    places.reserve(trace.records.memory.size());
    for (const format::MemoryEvent& row : trace.records.memory)
      places.push_back(StrCat(functions[places.size() % 3], " at stack_plugin.cc:", row.bytes));
    EXPECT_THAT(places, ::testing::Not(IsEmpty()));
    return places;
  }
  static auto AtOffset(const std::string& function = "") {
    return MatchesRegex(
        StrCat(function, function.empty() ? "" : " at ", "plugin.so\\+0x[0-9a-f]+"));
  }
  static auto OnlyOffsets() { return ElementsAre(AtOffset(), AtOffset(), AtOffset()); }

  const fs::path plugin_ = sandbox_.folder() / "plugin.so";
};

TEST_F(Symbols, GiveTheFunctionFileAndLineWithInlinedFramesExpanded) {
  TracePlugin();
  EXPECT_EQ(Places(), TruePlaces());
  const model::Trace trace = Resolved();
  const auto lines = model::BlamedLines(trace.records, trace.records.memory.at(2).stack);
  EXPECT_EQ(model::PlaceName(lines.at(1)),
            StrCat("RunPlugin at stack_plugin.cc:", trace.records.memory[1].bytes + 1));
  EXPECT_EQ(lines.at(2).function, "plugins_in_turn");
}

TEST_F(Symbols, SplitDebugInformationIsFollowed) {
  TracePlugin("_split");
  EXPECT_EQ(Places(), TruePlaces());
}

TEST_F(Symbols, AStrippedBinaryGivesExportedNamesAndOffsets) {
  TracePlugin();
  Objcopy({"--strip-all", plugin_});
  EXPECT_THAT(Places(), ElementsAre(AtOffset(), AtOffset("RunPlugin"), AtOffset("RunPlugin")));
}

TEST_F(Symbols, ADebugLinkIsFollowedOnlyToTheSameBuild) {
  TracePlugin();
  Objcopy({"--only-keep-debug", plugin_, "plugin.debug"});
  Objcopy({"--strip-all", "--add-gnu-debuglink=plugin.debug", plugin_});
  EXPECT_EQ(Places(), TruePlaces());
  Objcopy({"--only-keep-debug", Built("tests/libstack_plugin_moved.so"), "plugin.debug"});
  EXPECT_THAT(Places(), ElementsAre(AtOffset(), AtOffset("RunPlugin"), AtOffset("RunPlugin")));
}

TEST_F(Symbols, ARebuiltMissingOrDamagedBinaryGivesOffsetsAndNeverAWrongLine) {
  TracePlugin();
  fs::resize_file(plugin_, 200);
  EXPECT_THAT(Places(), OnlyOffsets());
  Install("_moved");
  EXPECT_THAT(Places(), OnlyOffsets());
  fs::remove(plugin_);
  EXPECT_THAT(Places(), OnlyOffsets());
  ASSERT_EQ(mkfifo(plugin_.c_str(), 0600), 0);
  EXPECT_THAT(Places({sandbox_.folder()}), OnlyOffsets());
}

TEST_F(Symbols, TheReportSaysWhyAPlaceHasNoLineAndWhatHelps) {
  const auto notes = [&] {
    const std::string text = sandbox_.Gpuscope({"report", "."}).out;
    return absl::StrReplaceAll(text, {{"\n    ", " "}});
  };
  TracePlugin();
  EXPECT_THAT(notes(), ::testing::Not(HasSubstr("No source lines")));
  Objcopy({"--strip-all", plugin_});
  EXPECT_THAT(notes(), ContainsRegex("No source lines in plugin.so: it is stripped.* -g1"));
  Install("_moved");
  EXPECT_THAT(notes(), ContainsRegex("another build is now at /.*plugin.so. Set GPUSCOPE_SYMBOLS"));
  fs::remove(plugin_);
  EXPECT_THAT(notes(), ContainsRegex("no readable binary at /.*plugin.so. Set GPUSCOPE_SYMBOLS"));
  fs::remove(sandbox_.Files(".pb").at(0));
  fs::remove(sandbox_.Files(".json").at(0));
  TracePlugin("_no_id");
  EXPECT_THAT(notes(), HasSubstr("it has no build id. Link it with -Wl,--build-id."));
}

TEST_F(Symbols, NamedFoldersAreSearchedByBuildId) {
  TracePlugin();
  fs::create_directories(sandbox_.folder() / "kept/lib");
  fs::rename(plugin_, sandbox_.folder() / "kept/lib/renamed");
  Install("_moved");
  EXPECT_EQ(Places({sandbox_.folder()}), TruePlaces());
  const Outcome report =
      sandbox_.Gpuscope({"report", "."}, {{"GPUSCOPE_SYMBOLS", " 'kept: gone:' "}});
  EXPECT_EQ(report.exit_status, 0);
  EXPECT_THAT(Lines(report.err), ElementsAre(EndsWith("there is no folder gone")));
}

TEST_F(Symbols, WithNoBuildIdFunctionsAreNamedWhileTheCodeLiesTheSame) {
  TracePlugin("_no_id");
  EXPECT_THAT(Places(),
              ElementsAre(AtOffset("cache::Local"), AtOffset("RunPlugin"), AtOffset("RunPlugin")));
  Install("_no_id_grown");
  EXPECT_THAT(Places(), OnlyOffsets());
}

TEST_F(Symbols, AModuleThatTakesThePlaceOfAnUnloadedOneIsNotMistakenForIt) {
  const std::string first = Built("tests/libstack_plugin.so");
  const std::string second = Built("tests/libstack_plugin_moved.so");
  sandbox_.Trace(CudaScenario("plugins_in_turn", {"3", first, second, first}), OnSimulator());
  EXPECT_THAT(Places(), SizeIs(9));
  EXPECT_EQ(Places(), TruePlaces());
}

}  // namespace
}  // namespace gpuscope::testing
