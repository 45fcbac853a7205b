#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;

class Overload : public ::testing::Test {
 protected:
  // Expects produced = written + dropped, and returns the trace.
  model::Trace TraceAndBalance(const std::string& scenario, uint64_t argument, uint64_t produced,
                               const Environment& settings = {}) {
    run_ = sandbox_.Trace(HostScenario(scenario, {std::to_string(argument)}), settings);
    model::Trace trace = sandbox_.LoadOnlyTrace();
    uint64_t dropped = 0;
    for (const char* reason : {"host_buffer_full", "disk_write_failed", "disk_quota"}) {
      dropped += trace.losses.contains(reason) ? trace.losses.at(reason) : 0;
    }
    EXPECT_EQ(trace.records.EventCount() + dropped, produced);
    EXPECT_THAT(trace.losses, Not(Contains(Key(AnyOf("cut_short", "damaged_chunk")))));
    return trace;
  }

  void ExpectWithinBudget(int budget_mib) const {
    // A sanitizer's own memory would drown the figure.
    if (!kSanitized) {
      EXPECT_LE(std::stoi(run_.out), budget_mib << 10) << "KiB";
    }
  }

  Sandbox sandbox_;
  Outcome run_;
};

TEST_F(Overload, AFloodOnASlowDiskStaysInBudgetAndItsLossHeadsTheReportAndIsDrawn) {
  const uint64_t scopes = kSanitized ? 600'000 : 50'000'000;
  const model::Trace trace = TraceAndBalance("flood_on_slow_disk", scopes, scopes,
                                             {{"GPUSCOPE_MEMORY", kSanitized ? "8MiB" : "64MiB"}});
  ExpectWithinBudget(64);
  ASSERT_THAT(trace.losses, ElementsAre(Key("host_buffer_full")));
  for (const format::Loss& loss : trace.records.losses) EXPECT_GT(loss.duration_ns, 0);
  EXPECT_THAT(run_.err, HasSubstr("lost: host_buffer_full"));
  const std::vector<std::string> report = Lines(sandbox_.Gpuscope({"report", "."}).out);
  EXPECT_THAT(std::vector(report.begin(), report.begin() + 5),
              Contains(HasSubstr("host_buffer_full")));
  std::vector<std::string> parts = sandbox_.Files(".json");
  EXPECT_TRUE(std::any_of(parts.rbegin(), parts.rend(), [](const std::string& part) {
    return ReadFile(part).find(R"("cat":"gpuscope_loss","name":"host_buffer_full")") !=
           std::string::npos;
  }));
}

// The budget in MiB.
class Budgets : public Overload, public ::testing::WithParamInterface<int> {
 protected:
  const Environment settings_ = {{"GPUSCOPE_MEMORY", std::to_string(GetParam()) + "MiB"}};
};

TEST_P(Budgets, HoldForAnyNumberOfNames) {
  const uint64_t rounds = kSanitized ? 10'000 : 300'000;
  TraceAndBalance("distinct_names", rounds, 5 * rounds, settings_);
  ExpectWithinBudget(GetParam());
}

TEST_P(Budgets, HoldForAnyNumberOfThreads) {
  const uint64_t threads = kSanitized ? 2000 : 100'000;
  const model::Trace trace = TraceAndBalance("short_lived_threads", threads, threads, settings_);
  EXPECT_GT(trace.records.scopes.size(), threads / 2) << "blocks are reused";
  ExpectWithinBudget(GetParam());
}

INSTANTIATE_TEST_SUITE_P(SmallestAndDefault, Budgets, ::testing::Values(8, 64));

TEST_F(Overload, ThreadsThatFindNoBlockRunOnAndAreCounted) {
  const model::Trace trace =
      TraceAndBalance("many_live_threads", 600, 600, {{"GPUSCOPE_MEMORY", "8MiB"}});
  EXPECT_THAT(trace.losses, ElementsAre(Key("host_buffer_full")));
}

TEST_F(Overload, AStalledDiskHoldsUpNeitherScopesNorStopNorExit) {
  run_ = sandbox_.Trace(HostScenario("stop_on_stalled_disk", {"1000000"}));
  EXPECT_EQ(run_.out, "stopped\n");
  EXPECT_THAT(run_.err, HasSubstr("gave up waiting for the disk"));
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  EXPECT_EQ(ScopeCounts(trace), (Counts{{"on disk", 1}}));
  EXPECT_THAT(trace.losses, ElementsAre(Key("cut_short")));
}

TEST_F(Overload, AStalledDiskDoesNotHoldUpLaunchesAndTheirLossIsCounted) {
  run_ = sandbox_.Trace(CudaScenario("launch_on_stalled_disk"),
                        OnSimulator({{"GPUSCOPE_MEMORY", "8MiB"},
                                     {"GPUSCOPE_FORMAT", "pb"},
                                     {"GPUSCOPE_DISK", "100MiB"}}));  // too little for spill files
  EXPECT_THAT(sandbox_.LoadOnlyTrace().losses, ElementsAre(Pair("cupti_dropped", Gt(0U))));
}

TEST_F(Overload, WhatAFullDiskRefusesIsCountedAndWritingResumes) {
  const model::Trace trace = TraceAndBalance("disk_fills_and_recovers", 0, 700);
  EXPECT_THAT(trace.losses, ElementsAre(Pair("disk_write_failed", 200)));
  EXPECT_THAT(trace.records.losses, SizeIs(1));
  EXPECT_THAT(EventsIn(ReadJson(sandbox_.Files(".json").at(0)), "gpuscope_loss"), SizeIs(1));
  EXPECT_THAT(Lines(run_.err), Contains(HasSubstr("No space left")).Times(1));
}

TEST_F(Overload, AFileSizeLimitDoesNotKillTheHost) {
  EXPECT_THAT(TraceAndBalance("file_size_limit", 0, 200'010).losses,
              ElementsAre(Key("disk_write_failed")));
}

TEST_F(Overload, TheDiskQuotaHoldsAndJsonGivesWayFirst) {
  const model::Trace trace =
      TraceAndBalance("incompressible_scopes", 400'000, 400'000, {{"GPUSCOPE_DISK", "1MiB"}});
  EXPECT_THAT(trace.losses, ElementsAre(Key("disk_quota")));
  EXPECT_THAT(run_.err, HasSubstr("JSON stopped"));
  ASSERT_THAT(sandbox_.Files(""), SizeIs(1));
  EXPECT_LE(std::filesystem::file_size(sandbox_.Files("")[0]), 1U << 20);
}

}  // namespace
}  // namespace gpuscope::testing
