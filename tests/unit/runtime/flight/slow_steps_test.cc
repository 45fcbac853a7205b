// The trigger for steps that are slow for their load, fed with a modelled server's records as the
// flusher would get them.
#include "runtime/flight/slow/slow_steps.h"

#include <gmock/gmock.h>

#include <random>

#include "core/format/copier.h"
#include "core/format/losses.h"
#include "support/server_model.h"
#include "tools/analysis/snapshot/slow_step.h"

namespace gpuscope::runtime {
namespace {

using testing::ServerFault;
using testing::ServerOptions;
using testing::ServerRun;
using Alarms = std::vector<SlowStepWatch::SlowStep>;

SlowStepWatch WatchWithRule(const char* text, size_t budget_bytes = 1 << 20) {
  std::vector<std::string> problems;
  return {base::ParseTriggerRules(text, problems).slow_step.value_or(base::SlowStepRule()),
          budget_bytes};
}

// Scopes come as they end, and CUPTI's records 300 ms late. Those of `lost` never come.
Alarms WatchServer(const ServerRun& run, SlowStepWatch& watch, format::Interval lost = {}) {
  constexpr int64_t kBatchNs = 500'000'000, kLateNs = 300'000'000;
  Alarms alarms;
  for (int64_t until_ns = kBatchNs; until_ns < run.state.until_ns() + 3 * kBatchNs;
       until_ns += kBatchNs) {
    const auto is_new = [&](int64_t ns) { return until_ns - kBatchNs <= ns && ns < until_ns; };
    const auto is_delivered = [&](const auto& row) {
      const int64_t ns = run.records.calls[row.correlation - 1].start_ns;
      return is_new(ns + kLateNs) && (ns < lost.start_ns || ns >= lost.end_ns());
    };
    format::Records batch, open;
    format::Copier copier(run.records, batch);
    copier.CopyTable(&format::Records::calls, is_delivered);
    copier.CopyTable(&format::Records::operations, is_delivered);
    copier.CopyTable(&format::Records::scopes,
                     [&](const auto& scope) { return is_new(scope.end_ns()); });
    format::Copier(run.records, open).CopyTable(&format::Records::scopes, [&](const auto& scope) {
      return scope.start_ns < until_ns && scope.end_ns() >= until_ns;
    });
    for (format::Scope& scope : open.scopes) scope.state = pb::SCOPE_OPEN;
    if (lost.duration_ns > 0 && is_new(lost.start_ns + kLateNs))
      format::AddLoss(batch, base::Loss::kCuptiFailed, 1, lost.start_ns, lost.end_ns());
    absl::c_move(watch.Check(batch, open, {until_ns, until_ns - kLateNs, false}),
                 std::back_inserter(alarms));
  }
  return alarms;
}

Alarms WatchServer(const ServerOptions& options, const char* rule = "slow") {
  SlowStepWatch watch = WatchWithRule(rule);
  return WatchServer(testing::RunServer(options), watch);
}

absl::string_view CauseInSnapshot(model::Trace& trace, const analysis::Pricer& pricer,
                                  const SlowStepWatch::SlowStep& alarm) {
  trace.state.mutable_snapshot()->set_scope_start_ns(alarm.end_ns() - alarm.working_ns);
  trace.state.mutable_snapshot()->set_scope_duration_ns(alarm.working_ns);
  const auto explained = analysis::ExplainTriggeringStep(pricer);
  return explained
             ? SlowCauseName(
                   std::get<analysis::evidence::SlowSteps>(explained->second.evidence).cause.kind)
             : "";
}

struct TriggerScore {
  void Add(const ServerOptions& options) {
    const std::array<absl::string_view, 5> causes = {
        options.has_scopes ? "garbage_collection" : "host_code", "code_loading", "off_cpu",
        "graph_miss", "slow_kernel"};
    const ServerRun run = testing::RunServer(options);
    SlowStepWatch watch = WatchWithRule("slow");
    const Alarms found = WatchServer(run, watch);
    model::Trace trace = run.Trace();
    const analysis::AnalysisContext context(trace);
    const analysis::Pricer pricer(context);
    alarms += static_cast<double>(found.size());
    for (const ServerRun::Planted& planted : run.planted) {
      ++faults;
      const auto alarm =
          absl::c_find_if(found, [&](const auto& one) { return one.end_ns() == planted.end_ns(); });
      if (alarm == found.end()) continue;
      ++caught;
      right +=
          CauseInSnapshot(trace, pricer, *alarm) == causes.at(static_cast<size_t>(planted.fault))
              ? 1
              : 0;
    }
  }

  double faults = 0, alarms = 0, caught = 0, right = 0;
};

class SlowTriggerScores : public ::testing::TestWithParam<bool> {};

// Traffic ranges from mostly idle to saturated, and long prompts are not chunked in half the runs.
TEST_P(SlowTriggerScores, CatchesAndExplainsFiveKindsOfFault) {
  TriggerScore score;
  for (unsigned seed = 0; seed < 24; ++seed) {
    std::mt19937 random(seed);
    ServerOptions options;
    options.seed = seed;
    options.has_scopes = GetParam();
    options.requests = 120;
    options.gap_ms = std::array{30, 44, 120}[seed % 3];
    options.overlaps = seed / 3 % 2 == 0;
    options.chunk_tokens = seed / 6 % 2 == 0 ? 384 : 1 << 20;
    options.fault_ns = 30'000'000 + static_cast<int64_t>(random() % 90'000'000);
    for (int step = 60; step < 3000; step += 30 + static_cast<int>(random() % 30))
      options.faults[step] = static_cast<ServerFault>(random() % 5);
    score.Add(options);
  }
  ASSERT_GT(score.faults, 300);
  // With no scopes, a pause at the lowest load that a prefill follows looks like a wait for a
  // request.
  EXPECT_GE(score.caught / score.faults, GetParam() ? 0.99 : 0.98);
  EXPECT_LT((score.alarms - score.caught) / score.alarms, 0.02);
  EXPECT_GE(score.right / score.faults, 0.95);
}

INSTANTIATE_TEST_SUITE_P(SlowTrigger, SlowTriggerScores, ::testing::Bool(), [](const auto& test) {
  return test.param ? "WithScopes" : "WithoutScopes";
});

TEST(SlowTrigger, NeitherLoadNorWaitingForRequestsFiresIt) {
  for (unsigned seed = 0; seed < 18; ++seed) {
    ServerOptions options;
    options.seed = seed;
    options.requests = 60;
    options.gap_ms = std::array{15, 44, 700}[seed % 3];
    options.chunk_tokens = seed % 2 == 0 ? 384 : 1 << 20;
    // The load shows in both the arguments and the grids, or in only one of them.
    options.has_scopes = seed / 6 != 1;
    options.has_grids = seed / 6 != 2;
    EXPECT_THAT(WatchServer(options), ::testing::IsEmpty()) << seed;
  }
}

TEST(SlowTrigger, TakesALimit) {
  ServerOptions options;
  options.requests = 60;
  options.faults[150] = ServerFault::kSlowKernel;
  options.fault_ns = 40'000'000;
  for (const char* rule : {"slow", " Slow = 2x ", "slow=30ms"})
    EXPECT_THAT(WatchServer(options, rule), ::testing::SizeIs(1)) << rule;
  for (const char* rule : {"slow=8x", "slow=50ms"})
    EXPECT_THAT(WatchServer(options, rule), ::testing::IsEmpty()) << rule;
}

TEST(SlowTrigger, LeavesTheRuleForAScopeNamedSlowAsItWas) {
  std::vector<std::string> problems;
  const base::TriggerRules rules = base::ParseTriggerRules("slow>3x, slow=fast", problems);
  EXPECT_FALSE(rules.slow_step);
  EXPECT_EQ(rules.scopes.at(0).scope, "slow");
  EXPECT_THAT(problems, ::testing::ElementsAre(::testing::HasSubstr("accepted: slow, slow=3x")));
}

TEST(SlowTrigger, TakesNeitherLostRecordsNorItsOwnOverflowForAPause) {
  ServerOptions options;
  options.requests = 100;
  const ServerRun run = testing::RunServer(options);
  SlowStepWatch watch = WatchWithRule("slow"), small = WatchWithRule("slow", 1000);
  EXPECT_THAT(WatchServer(run, watch, {2'250'000'000, 200'000'000}), ::testing::IsEmpty());
  EXPECT_THAT(WatchServer(run, small), ::testing::IsEmpty());
  EXPECT_GT(small.overflows(), 0U);
}

}  // namespace
}  // namespace gpuscope::runtime
