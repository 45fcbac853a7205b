#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Le;
using ::testing::Pair;
using ::testing::SizeIs;

class Balance : public ::testing::Test {
 protected:
  Outcome Run(const Command& arguments, Environment settings) {
    Command command = {Built("tests/flight_scenarios")};
    command.insert(command.end(), arguments.begin(), arguments.end());
    settings.insert({{"GPUSCOPE", "1"}, {"GPUSCOPE_FORMAT", "pb"}});
    Outcome run = sandbox_.Run(command, OnSimulator(settings));
    EXPECT_TRUE(run.exit_status == 0 || run.signal == SIGKILL) << run.err;
    return run;
  }

  static uint64_t Lost(const model::Trace& trace, std::initializer_list<const char*> reasons) {
    uint64_t count = 0;
    for (const char* reason : reasons) {
      count += trace.losses.contains(reason) ? trace.losses.at(reason) : 0;
    }
    return count;
  }

  // `printed` has a line for each trace: the fewest and the most events that it can have.
  static void ExpectBalanced(const std::vector<model::Trace>& traces, const std::string& printed) {
    ASSERT_THAT(traces, SizeIs(Lines(printed).size()));
    std::istringstream bounds(printed);
    for (const model::Trace& trace : traces) {
      uint64_t fewest = 0;
      uint64_t most = 0;
      bounds >> fewest >> most;
      const uint64_t lost = Lost(trace, {"host_buffer_full", "open_scope_limit"});
      EXPECT_THAT(trace.records.EventCount() + lost, AllOf(Ge(fewest), Le(most)))
          << "capture " << trace.state.capture() << " lost " << lost;
      EXPECT_LE(Lost(trace, {"scope_end_lost"}), trace.records.scopes.size());
      // The program ends all that it begins.
      for (const format::Scope& scope : trace.records.scopes)
        ASSERT_NE(scope.state, pb::SCOPE_OPEN);
    }
  }

  Sandbox sandbox_;
};

class SeededBalance : public Balance, public ::testing::WithParamInterface<int> {};

TEST_P(SeededBalance, EachCaptureHasWhatWasProducedInItOrCountsItAsLost) {
  const Outcome run =
      Run({"random_captures", std::to_string(GetParam()), kSanitized ? "15000" : "40000"},
          {{"GPUSCOPE", GetParam() % 4 < 2 ? "manual" : "1"},
           {"GPUSCOPE_MEMORY", GetParam() % 3 == 0 ? "16MiB" : "8MiB"}});
  ExpectBalanced(sandbox_.LoadTraces(), run.out);
}

TEST_P(SeededBalance, SoDoASnapshotAndACrashFile) {
  const bool crashes = GetParam() % 2 == 1;
  const Outcome run =
      Run({"random_flight", std::to_string(GetParam()), kSanitized ? "30000" : "100000",
           crashes ? "crash" : "snapshot"},
          {{"GPUSCOPE", "flight"}, {"GPUSCOPE_TRIGGER", "crash"}, {"GPUSCOPE_WINDOW", "1h"}});
  ExpectBalanced(sandbox_.LoadTraces(), run.out);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SeededBalance, ::testing::Range(0, 8));

TEST_F(Balance, GpuRecordsThatAreDroppedAreCountedInTheirOwnCapture) {
  Run({"equal_gpu_captures"}, {{"GPUSCOPE", "manual"},
                               {"GPUSCOPE_MEMORY", "8MiB"},
                               {"GPUSCOPE_DISK", "100MiB"}});  // too little for spill files
  const std::vector<model::Trace> traces = sandbox_.LoadTraces();
  ASSERT_THAT(traces, SizeIs(5));
  EXPECT_THAT(traces[0].losses, IsEmpty());
  EXPECT_THAT(traces[4].losses, Contains(Key("cupti_dropped")));
  const auto produced = [](const model::Trace& trace) {
    return trace.records.calls.size() + trace.records.operations.size() + trace.waits.size() +
           Lost(trace, {"cupti_dropped"});
  };
  for (const model::Trace& trace : traces) {
    // A wait whose call was dropped is written, but left out of the model.
    EXPECT_THAT(produced(trace), AllOf(Ge(produced(traces[0]) - 10), Le(produced(traces[0]))));
  }
}

TEST_F(Balance, TenThousandRequestsCanBeInFlight) {
  Run({"requests_in_flight", "10000"}, {});
  EXPECT_EQ(ScopeCounts(sandbox_.LoadOnlyTrace()), (Counts{{"request", 10'000}}));
}

TEST_F(Balance, AHundredThousandNeedTheMemoryThatTheMessageAsksFor) {
  if (kSanitized) GTEST_SKIP() << "too slow";
  Run({"requests_in_flight", "100000"}, {});
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  EXPECT_THAT(trace.losses,
              ElementsAre(Pair("open_scope_limit", 100'000 - trace.records.scopes.size())));
  EXPECT_THAT(ArgumentsOf(trace, trace.records.scopes[0]), Contains(HasSubstr("42661410\"")))
      << "the oldest stays";
  EXPECT_THAT(sandbox_.Gpuscope({"report", "."}).out, HasSubstr("GPUSCOPE_MEMORY"));

  std::filesystem::remove(sandbox_.Files(".pb").at(0));
  Run({"requests_in_flight", "100000"}, {{"GPUSCOPE_MEMORY", "640MiB"}});
  EXPECT_EQ(ScopeCounts(sandbox_.LoadOnlyTrace()), (Counts{{"request", 100'000}}));
}

TEST_F(Balance, ACaptureThatLacksRangesWhichAnEarlierOneLostIsNotComplete) {
  Run({"ranges_outlive_their_capture"}, {{"GPUSCOPE", "manual"}, {"GPUSCOPE_MEMORY", "10MiB"}});
  const std::vector<model::Trace> traces = sandbox_.LoadTraces();
  ASSERT_THAT(traces, SizeIs(3));
  const auto lacking = [](const model::Trace& trace) {
    return 3000 - ScopeCounts(trace)["request"];
  };
  EXPECT_THAT(traces[0].losses, ElementsAre(Pair("open_scope_limit", lacking(traces[0]))));
  EXPECT_THAT(traces[1].losses, ElementsAre(Pair("earlier_scopes_missing", lacking(traces[1]))));
  EXPECT_THAT(traces[2].losses, IsEmpty());
}

TEST_F(Balance, ARangeWhoseEndWasLostHasNoDuration) {
  Run({"ends_find_no_room", "100"}, {{"GPUSCOPE_MEMORY", "16MiB"}});
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  uint64_t without_end = 0;
  for (const format::Scope& scope : trace.records.scopes) {
    if (scope.state == pb::SCOPE_CLOSED) continue;
    ++without_end;
    EXPECT_EQ(scope.state, pb::SCOPE_UNCLOSED);
    EXPECT_EQ(scope.duration_ns, 0);
  }
  EXPECT_GT(without_end, 0U);
  EXPECT_THAT(trace.losses, Contains(Pair("scope_end_lost", without_end)));
}

TEST_F(Balance, ALeakOnOtherThreadsCostsAHealthyOneNeitherItsScopesNorItsTrigger) {
  Run({"leak_on_other_threads"}, {{"GPUSCOPE", "flight"},
                                  {"GPUSCOPE_MEMORY", "16MiB"},
                                  {"GPUSCOPE_WINDOW", "1h"},
                                  {"GPUSCOPE_COOLDOWN", "0s"},
                                  {"GPUSCOPE_TRIGGER", "decode>290ms"}});
  const std::vector<model::Trace> traces = sandbox_.LoadTraces();
  ASSERT_FALSE(traces.empty());
  EXPECT_EQ(ScopeCounts(traces.back())["decode"], 100);
  EXPECT_THAT(traces.back().losses, ElementsAre(Key("open_scope_limit")));
}

TEST_F(Balance, AnOutputThatIsDeletedOrEmptiedIsCountedAndWritingGoesOn) {
  for (const std::string how : {"folder", "emptied"}) {
    const Outcome run = Run({"output_is_deleted", how}, {{"GPUSCOPE_OUTPUT", how}});
    EXPECT_THAT(run.err,
                AllOf(HasSubstr("was deleted or emptied"), HasSubstr("wrote 3000 records")));
    const nlohmann::json report = sandbox_.Report(how);
    EXPECT_EQ(RowWhere(report["losses"], "reason", "output_deleted")["count"], 2000);
    EXPECT_EQ(RowWhere(report["scopes"], "path", "after")["count"], 3000);
  }
}

}  // namespace
}  // namespace gpuscope::testing
