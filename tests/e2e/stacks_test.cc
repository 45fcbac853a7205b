#include <gmock/gmock.h>
#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/clock.h"
#include "support/blame.h"
#include "support/sandbox.h"
#include "support/views.h"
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

TEST_F(Stacks, EachBlockingCallHasOneAtItsOwnLineAndLaunchesHaveNone) {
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
