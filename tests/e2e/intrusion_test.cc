#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

class Intrusion : public ::testing::Test {
 protected:
  Outcome Trace(const Command& arguments, const Environment& settings = {}) {
    Command command = {Built("tests/intrusion_scenarios")};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return sandbox_.Trace(command, OnSimulator(settings));
  }

  Sandbox sandbox_;
};

TEST_F(Intrusion, LoadedBesideThreadsItLeavesTheEnvironmentAndStillRecordsAllGpuWork) {
  const Outcome run = sandbox_.Trace(PluginScenario("loaded_beside_threads"), OnSimulator());
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  ExpectSameWorkAsLog(trace, sandbox_.SimulatorLog());
  EXPECT_EQ(OperationCounts(trace), (Counts{{"late: spin", 5}}));
  EXPECT_THAT(trace.losses, IsEmpty());
  EXPECT_THAT(run.err, HasSubstr("NVTX ranges and forked workers are not recorded"));
  EXPECT_THAT(trace.state.cupti().left_out(), ElementsAre("nvtx"));
}

TEST_F(Intrusion, StacksAreTakenWhileAnotherThreadHoldsTheLoadersLock) {
  Trace({"loader_is_locked"});
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  ASSERT_THAT(trace.records.memory, SizeIs(3));
  for (const format::MemoryEvent& event : trace.records.memory) EXPECT_NE(event.stack, 0U);
  EXPECT_THAT(trace.records.call_stacks, SizeIs(4));
}

TEST_F(Intrusion, WorkersThatAreForkedDuringADlopenSurviveAndRecord) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer's allocator can be forked with its lock held";
  Trace({"forks_during_dlopen", Built("tests/libother_nvtx_tool.so")});
  int scopes = 0;
  for (const model::Trace& trace : sandbox_.LoadTraces())
    scopes += ScopeCounts(trace)["load_batch"];
  EXPECT_EQ(scopes, 40);
}

TEST_F(Intrusion, NoFileOfTheLibraryIsAmongTheHostsDescriptors) {
  Trace({"owns_every_descriptor"}, {{"GPUSCOPE_METRICS", "metrics.prom"}});
  EXPECT_EQ(ScopeCounts(sandbox_.LoadOnlyTrace()), (Counts{{"step", 3}}));
}

TEST_F(Intrusion, NorIsAnyInFlightMode) {
  Trace({"owns_every_descriptor"}, {{"GPUSCOPE_METRICS", "metrics.prom"},
                                    {"GPUSCOPE", "flight"},
                                    {"GPUSCOPE_COOLDOWN", "0s"},
                                    {"GPUSCOPE_TRIGGER", "crash"}});
  EXPECT_THAT(sandbox_.LoadTraces(), SizeIs(3));
}

TEST_F(Intrusion, AnIgnoredSignalStaysIgnoredAndTheTriggerSaysSo) {
  const Outcome run = Trace({"ignores_the_trigger_signal"},
                            {{"GPUSCOPE", "flight"}, {"GPUSCOPE_TRIGGER", "signal=HUP"}});
  EXPECT_THAT(Lines(run.err), Contains(HasSubstr("ignores the signal")).Times(1));
}

class Shortage : public ::testing::Test {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer has its own allocator";
  }

  void ExpectNoHarmAtAnyPosition(const Environment& settings) {
    const Outcome run =
        sandbox_.Trace({Built("tests/shortage_scenarios"), "each_allocation_fails"}, settings);
    std::set<uint32_t> pids;
    for (const std::string& line : Lines(run.out)) pids.insert(std::stoi(line));
    EXPECT_GT(pids.size(), 100U);
    for (const model::Trace& trace : sandbox_.LoadTraces()) {
      if (pids.erase(trace.state.process().pid()) == 0) continue;
      EXPECT_EQ(trace.records.EventCount(), 7U);
      EXPECT_THAT(trace.losses, IsEmpty());
    }
    EXPECT_THAT(pids, IsEmpty()) << "these left no trace";
  }

  Sandbox sandbox_;
};

TEST_F(Shortage, NoFailedAllocationHarmsTheHostOrCostsARecord) {
  ExpectNoHarmAtAnyPosition({{"GPUSCOPE_MEMORY", "8MiB"}});
}

TEST_F(Shortage, NorDoesAnyInFlightMode) {
  ExpectNoHarmAtAnyPosition(
      {{"GPUSCOPE_MEMORY", "8MiB"}, {"GPUSCOPE", "flight"}, {"GPUSCOPE_TRIGGER", "crash"}});
}

TEST_F(Shortage, RecordingResumesAfterALongOneAndTheGapIsCounted) {
  const Outcome run = sandbox_.Trace({Built("tests/shortage_scenarios"), "long_shortage", "100000"},
                                     {{"GPUSCOPE_MEMORY", "8MiB"}, {"GPUSCOPE_FORMAT", "pb"}});
  EXPECT_THAT(run.err, HasSubstr("out of memory"));
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  Counts counts = ScopeCounts(trace);
  EXPECT_EQ(counts["before"], 1000);
  EXPECT_EQ(counts["after"], 1000);
  EXPECT_THAT(trace.losses, ElementsAre(Pair("host_buffer_full", 100'000 - counts["during"])));
}

}  // namespace
}  // namespace gpuscope::testing
