#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "absl/base/casts.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

class Api : public ::testing::Test {
 protected:
  model::Trace Trace(const std::string& scenario, const Command& arguments = {}) {
    run_ = sandbox_.Trace(HostScenario(scenario, arguments));
    return sandbox_.LoadOnlyTrace();
  }

  Sandbox sandbox_;
  Outcome run_;
};

TEST_F(Api, ScopesNestAndKnowTheirSourceLine) {
  const model::Trace trace = Trace("nested");
  EXPECT_EQ(
      ScopeCounts(trace),
      (Counts{{"outer", 1}, {"outer/first", 3}, {"outer/first/second", 3}, {"outer/last", 1}}));
  const format::Site& site = trace.records.sites[ScopeAt(trace, "outer/last").site];
  EXPECT_THAT(std::string(trace.records.strings[site.file]), EndsWith("api_scenarios.cc"));
  EXPECT_EQ("line " + std::to_string(site.line) + "\n", run_.out);
}

TEST_F(Api, ArgumentsKeepTheirTypes) {
  const model::Trace trace = Trace("arguments");
  EXPECT_THAT(ArgumentsOf(trace, ScopeAt(trace, "all")),
              ElementsAre("int=-5", "size=18446744073709551615", "real=0.25", "flag=1", "enum=3",
                          "literal=\"abc\"", "string=\"def\"", "view=\"gh\"", "null=\"\"",
                          "stream=7", "nan=nan"));
  const json arguments =
      EventsIn(ReadJson(sandbox_.Files(".json")[0]), "user_annotation")[0]["args"];
  EXPECT_EQ(arguments["int"], -5);
  EXPECT_EQ(arguments["size"], "0xffffffffffffffff");
  EXPECT_EQ(arguments["nan"], "nan");
  EXPECT_EQ(arguments["stream_"], 7);
  EXPECT_FALSE(arguments.contains("stream"));
}

TEST_F(Api, NamesKnownAtRunTimeAreCopiedEachTime) {
  EXPECT_EQ(ScopeCounts(Trace("run_time_names")),
            (Counts{{"a", 1}, {"b", 1}, {"yes", 1}, {"not", 1}, {"copied", 1}}));
}

TEST_F(Api, RangesOverlapMoveAndEndOnOtherThreads) {
  const model::Trace trace = Trace("ranges");
  EXPECT_EQ(ScopeCounts(trace),
            (Counts{{"handed_over", 1}, {"first", 1}, {"second", 1}, {"third", 1}}));
  for (const format::Scope& range : trace.records.scopes) EXPECT_EQ(range.state, pb::SCOPE_CLOSED);
  EXPECT_NE(ScopeAt(trace, "handed_over").end_thread, 0U);
  EXPECT_THAT(ArgumentsOf(trace, ScopeAt(trace, "handed_over")), ElementsAre("id=9"));
  EXPECT_LT(ScopeAt(trace, "first").end_ns(), ScopeAt(trace, "second").end_ns());
  EXPECT_LT(ScopeAt(trace, "second").end_ns(), ScopeAt(trace, "handed_over").end_ns());
}

TEST_F(Api, MarksCountersAndTrackedAllocations) {
  const model::Trace trace = Trace("marks_and_counters");
  EXPECT_THAT(ArgumentsOf(trace, ScopeAt(trace, "step/evicted")), ElementsAre("block=12"));
  std::vector<double> values;
  values.reserve(trace.records.counters.size());
  for (const format::Counter& counter : trace.records.counters)
    values.push_back(absl::bit_cast<double>(counter.value_bits));
  EXPECT_THAT(values, ElementsAre(3, 4.5, HUGE_VAL));
  const json cache = RowWhere(sandbox_.Report()["memory"], "allocator", "kv_cache");
  EXPECT_EQ(cache["peak_bytes"], 150);
  EXPECT_EQ(cache["live_bytes"], 60);
  EXPECT_EQ(RowWhere(ReadJson(sandbox_.Files(".json")[0])["traceEvents"], "name",
                     "queue_depth")["args"]["value"],
            3);
}

TEST_F(Api, ThreadsNeedNoRegistrationAndKeepTheirNames) {
  const model::Trace trace = Trace("threads", {"16", "5000"});
  EXPECT_EQ(ScopeCounts(trace), (Counts{{"thread", 16}, {"thread/work", 80'000}}));
  std::map<uint32_t, std::string> names;
  for (const format::Thread& thread : trace.records.threads)
    names[thread.thread] = std::string(trace.records.strings[thread.name]);
  EXPECT_THAT(names, AllOf(SizeIs(16), Each(Pair(::testing::_, "named late"))));
}

TEST_F(Api, ScopesThatEndOutOfOrderAreBothClosed) {
  const model::Trace trace = Trace("out_of_order");
  EXPECT_EQ(ScopeCounts(trace),
            (Counts{{"all", 1}, {"all/first", 1}, {"all/second", 1}, {"all/after", 1}}));
  EXPECT_EQ(ScopeAt(trace, "all/second").state, pb::SCOPE_CLOSED);
}

TEST_F(Api, StartAndStopMakeSeparateCapturesAndClipWhatCrossesThem) {
  sandbox_.Trace(HostScenario("windows"), {{"GPUSCOPE", "manual"}});
  const std::vector<model::Trace> traces = sandbox_.LoadTraces();
  ASSERT_THAT(traces, SizeIs(2));
  EXPECT_EQ(ScopeCounts(traces[0]),
            (Counts{{"main", 1}, {"main/in first", 1}, {"main/crosses", 1}}));
  EXPECT_EQ(ScopeCounts(traces[1]),
            (Counts{{"main", 1}, {"main/in second", 1}, {"main/crosses", 1}}));
  for (const model::Trace& trace : traces) {
    EXPECT_THAT(trace.losses, IsEmpty());
    EXPECT_FALSE(trace.IsWhole(ScopeAt(trace, "main/crosses")));
    EXPECT_EQ(ScopeAt(trace, "main").duration_ns, trace.state.until_ns() - trace.state.start_ns());
  }
}

TEST_F(Api, ManualModeWithNoStartSaysThatItWroteNothing) {
  EXPECT_THAT(sandbox_.Trace(HostScenario("nested"), {{"GPUSCOPE", "manual"}}).err,
              HasSubstr("no capture was started"));
  EXPECT_THAT(sandbox_.Files(""), IsEmpty());
}

TEST_F(Api, FlushPutsEverythingSoFarInTheFile) {
  const model::Trace trace = Trace("flush_then_vanish");
  EXPECT_EQ(ScopeCounts(trace), (Counts{{"open", 1}, {"open/flushed", 1}}));
  EXPECT_EQ(ScopeAt(trace, "open").state, pb::SCOPE_OPEN);
}

TEST_F(Api, TheFlusherWritesPartlyFilledBlocksUnasked) {
  EXPECT_EQ(ScopeCounts(Trace("vanish_without_flush")), (Counts{{"early", 1}, {"later", 1}}));
}

TEST_F(Api, PlainCCanRecord) {
  const model::Trace trace = Trace("c_interface");
  EXPECT_EQ(ScopeCounts(trace),
            (Counts{{"outer", 1}, {"outer/inner", 1}, {"outer/inner/(unnamed)", 1}}));
  EXPECT_THAT(ArgumentsOf(trace, ScopeAt(trace, "outer")), ElementsAre("batch=4"));
}

TEST_F(Api, DisableCompilesEverythingAway) {
  EXPECT_EQ(ScopeCounts(Trace("disabled")), (Counts{{"enabled", 1}}));
  EXPECT_EQ(run_.out, "0\n");
}

TEST_F(Api, TheScopePathMakesNoSystemCallAllocationOrLock) {
  if (kSanitized) GTEST_SKIP() << "sanitizers do all three themselves";
  const model::Trace trace = Trace("watched_scope_path");
  EXPECT_EQ(run_.out, "0 allocations, 0 locks\n");
  EXPECT_THAT(trace.records.scopes, SizeIs(1 + 5 * 2000));
}

TEST_F(Api, NvtxRangesAppearWithNoSourceChange) {
  const model::Trace trace = Trace("nvtx_forms");
  EXPECT_EQ(ScopeCounts(trace), (Counts{{"push", 1},
                                        {"push/ours", 1},
                                        {"push/ours/wide \u00e9\u4e16\U0001F680", 1},
                                        {"push/ours/wide \u00e9\u4e16\U0001F680/mark", 1},
                                        {"started", 1}}));
  for (const format::Scope& scope : trace.records.scopes) EXPECT_EQ(scope.state, pb::SCOPE_CLOSED);
  EXPECT_THAT(ReadFile(sandbox_.Files(".json")[0]),
              HasSubstr("chosen name, longer than the kernel allows"));
  EXPECT_EQ(run_.out, sandbox_.Run(HostScenario("nvtx_forms")).out)
      << "push and pop answer as with no tool";
}

TEST_F(Api, NvtxDomainsHaveTheirOwnStacksAndRegisteredStrings) {
  const model::Trace trace = Trace("nvtx_domains");
  EXPECT_EQ(ScopeCounts(trace),
            (Counts{{"registered", 2}, {"default", 1}, {"default/only default is open", 1}}));
  const format::Scope& registered = ScopeAt(trace, "registered");
  EXPECT_EQ(trace.records.strings[trace.records.sites[registered.site].domain], "library");
  EXPECT_THAT(ArgumentsOf(trace, registered), ElementsAre("payload=-3"));
  EXPECT_LT(registered.end_ns(), ScopeAt(trace, "default").end_ns());
}

TEST_F(Api, UnderAnotherNvtxToolScopesAreForwardedWhetherOnOrOff) {
  for (const char* mode : {"0", "1"}) {
    const Outcome run = sandbox_.Trace(
        HostScenario("one_of_each"),
        {{"GPUSCOPE", mode}, {"NVTX_INJECTION64_PATH", Built("tests/libother_nvtx_tool.so")}});
    EXPECT_THAT(Lines(run.out),
                ElementsAre("domain gpuscope", "push outer", "start range", "push inner", "pop",
                            "push inner", "pop", "mark mark", "end", "pop"));
  }
  EXPECT_EQ(ScopeCounts(sandbox_.LoadOnlyTrace()),
            (Counts{{"outer", 1}, {"range", 1}, {"outer/inner", 2}, {"outer/mark", 1}}));
}

}  // namespace
}  // namespace gpuscope::testing
