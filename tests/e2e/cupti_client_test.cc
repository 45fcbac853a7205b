// The library as one client of CUPTI among others, and as one whose calls can fail.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <ostream>
#include <string>
#include <vector>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Le;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;

class CuptiClient : public ::testing::Test {
 protected:
  model::Trace Trace(const Command& command, Environment settings) {
    settings.emplace("GPUSCOPE_CUPTI", Built("sim/libcupti.so.13"));
    run_ = sandbox_.Trace(command, OnSimulator(settings));
    return sandbox_.LoadOnlyTrace();
  }

  Sandbox sandbox_;
  Outcome run_;
};

struct FailingCuptiCall {
  std::string name;
  int after_calls;
  bool ends_attaching;
  Environment settings = {};
  std::string loss = {};  // if tracing goes on
};

std::ostream& operator<<(std::ostream& out, const FailingCuptiCall& call) {
  return out << call.name << " after " << call.after_calls;
}

class CuptiCallFails : public CuptiClient,
                       public ::testing::WithParamInterface<FailingCuptiCall> {};

TEST_P(CuptiCallFails, ItIsNamedAndCuptiIsGivenBackOrTracingGoesOn) {
  const FailingCuptiCall& call = GetParam();
  Environment settings = call.settings;
  settings.insert({{"GPUSCOPE_SIM_FAILING_CALL", call.name},
                   {"GPUSCOPE_SIM_FAILING_AFTER_CALLS", std::to_string(call.after_calls)},
                   {"GPUSCOPE_SIM_CUPTI", "13.5"}});
  const model::Trace trace = Trace(CudaScenario("subscribes_after_the_library"), settings);
  const auto names_it = AllOf(HasSubstr(call.name), HasSubstr("CUPTI_ERROR_UNKNOWN (999)"));
  EXPECT_THAT(Lines(run_.err),
              AllOf(Contains(names_it), Each(AnyOf(names_it, HasSubstr("wrote"))), SizeIs(Le(3U))));
  EXPECT_EQ(ScopeCounts(trace), (Counts{{"work", 1}}));
  const std::string loss = call.ends_attaching ? "cupti_failed" : call.loss;
  if (loss.empty()) {
    EXPECT_THAT(trace.losses, IsEmpty());
    EXPECT_THAT(OperationCounts(trace), Contains(Pair("work: spin", 5)));
  } else {
    EXPECT_THAT(trace.losses, ElementsAre(Key(loss)));
  }
  // The program's own call fails too.
  if (call.name == "cuptiSubscribe") return;
  EXPECT_EQ(run_.out, call.ends_attaching ? "free\n" : "held\n");
  if (call.ends_attaching) {
    EXPECT_THAT(sandbox_.SimulatorLog().back()["enabled"], IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(
    EachInTurn, CuptiCallFails,
    ::testing::ValuesIn(std::vector<FailingCuptiCall>{
        {"cuptiGetVersion", 0, true},
        {"cuptiSubscribe", 0, true},
        {"cuptiGetCallbackName", 0, true},
        {"cuptiSetThreadIdType", 0, true},
        {"cuptiActivityRegisterCallbacks", 0, true},
        {"cuptiEnableCallback", 0, true},
        {"cuptiEnableCallback", 3, true, {{"GPUSCOPE_DETAIL", "lean"}}},
        {"cuptiActivityEnable", 0, true},
        {"cuptiActivityEnable", 3, false, {}, "cupti_failed"},
        {"cuptiEnableCallback", 30, false},
        {"cuptiActivitySetAttribute", 0, false},
        {"cuptiActivityEnableAndDump", 0, false},
        {"cuptiActivityEnableRuntimeApi", 0, false},
        {"cuptiActivityEnableRuntimeApi", 5, false, {{"GPUSCOPE_DETAIL", "lean"}}},
        {"cuptiActivityEnableDriverApi", 0, false, {{"GPUSCOPE_DETAIL", "lean"}}},
        {"cuptiActivityEnableAllSyncRecords", 0, false},
        {"cuptiActivityEnableHWTrace", 0, false, {{"GPUSCOPE_HARDWARE_TRACE", "1"}}},
        {"cuptiActivityDisable", 0, false},
        {"cuptiActivityGetNumDroppedRecords", 0, false},
        {"cuptiGetTimestamp", 0, false},
        {"cuptiGetDeviceId", 0, false},
        {"cuptiGetGraphNodeId", 0, false, {}, "graph_node_limit"},
        {"cuptiActivityFlushAll", 0, false, {}, "cupti_buffer_withheld"},
    }));

TEST_F(CuptiClient, ABufferThatCannotBeWalkedIsCounted) {
  const model::Trace trace = Trace(CudaScenario("launches", {"5"}),
                                   {{"GPUSCOPE_SIM_FAILING_CALL", "cuptiActivityGetNextRecord"}});
  EXPECT_THAT(trace.losses, ElementsAre(Key("cupti_buffer_unreadable")));
}

class CuptiTakeover : public CuptiClient, public ::testing::WithParamInterface<std::string> {};

// The simulator aborts on a dirty buffer while the promise of zeroed ones stands.
TEST_P(CuptiTakeover, IsNoticedAndCountedAndTheOtherProfilerIsUnharmed) {
  // With no callbacks, only the clock can tell.
  const model::Trace trace = Trace(CudaScenario("cupti_is_taken_over", {GetParam()}),
                                   {{"GPUSCOPE_DETAIL", GetParam() == "clock" ? "lean" : ""}});
  EXPECT_THAT(Lines(run_.err), ElementsAre(HasSubstr("taken CUPTI over"), HasSubstr("wrote")));
  EXPECT_THAT(trace.losses, Contains(Pair("cupti_failed", 1)));
  EXPECT_EQ(OperationCounts(trace), (Counts{{"ours: spin", 5}}));
  EXPECT_THAT(ScopeCounts(trace), Contains(Key("theirs")));
  const format::Loss& loss = trace.records.losses.at(0);
  EXPECT_LE(loss.start_ns, ScopeAt(trace, "theirs").start_ns);
}

INSTANTIATE_TEST_SUITE_P(Signs, CuptiTakeover, ::testing::Values("clock", "quiet", "loaded"));

TEST_F(CuptiClient, WorkOfAThreadWhoseIdNeverChangesIsChargedToNoScope) {
  const model::Trace trace = Trace(CudaScenario("driver_calls_are_switched_off"), {});
  EXPECT_THAT(run_.err, HasSubstr("the same correlation id"));
  EXPECT_THAT(trace.losses, ElementsAre(Key("launch_unknown")));
  const Counts operations = OperationCounts(trace);
  EXPECT_THAT(operations, AllOf(Contains(Pair("before: spin", 5)), Contains(Pair(": spin", 51)),
                                Not(Contains(Key("after: spin")))));
}

}  // namespace
}  // namespace gpuscope::testing
