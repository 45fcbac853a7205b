// What must hold for the graph of any trace. The tests in tests/e2e judge predictions by outcome.
#include <gmock/gmock.h>

#include <algorithm>

#include "support/host_timeline.h"
#include "support/random_chunk.h"
#include "tools/analysis/prediction/pricer.h"
#include "tools/analysis/stalls/stalls.h"

namespace gpuscope::testing {
namespace {

// Each step waits for its kernel. The host code after that takes longer in the later steps, and far
// longer in a few.
model::Trace LongLoop(int steps, bool waits) {
  TraceBuilder builder;
  HostTimeline host(builder);
  int step = 0;
  host.Steps(steps, [&] {
    host.Kernel(kMs);
    if (waits) host.Block();
    host.Compute(++step % 997 == 0 ? 900 * kUs : step < steps / 2 ? 100 * kUs : 400 * kUs);
  });
  return builder.Build();
}

TEST(Replay, ALongRunIsSampledAndItsGainStillComesTrue) {
  constexpr int kSteps = 100'000;
  const model::Trace trace = LongLoop(kSteps, /*waits=*/true);
  const analysis::AnalysisContext context(trace);
  const analysis::Pricer pricer(context);
  EXPECT_TRUE(pricer.graph.is_sample);
  EXPECT_LT(pricer.graph.tasks.size(), 300'000U);
  const auto saved_ns =
      static_cast<double>(trace.records.operations.back().end_ns() -
                          LongLoop(kSteps, /*waits=*/false).records.operations.back().end_ns());
  const std::vector<analysis::Finding> findings =
      analysis::FindStalls(pricer, analysis::StepExplainer(pricer.context));
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].count, uint64_t{kSteps});
  EXPECT_NEAR(static_cast<double>(findings[0].gain_ns().value_or(0)), saved_ns, 0.05 * saved_ns);
}

// A finding's gain is a difference from this replay, so any error in it would be a false gain.
TEST(Replay, WithNoEditEveryTaskKeepsItsTimeEvenInANonsensicalTrace) {
  size_t tasks = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    model::MemoryLedger ledger;
    const model::Trace trace = model::BuildTrace({}, RandomChunk(seed, 30).records, {}, ledger);
    const analysis::AnalysisContext context(trace);
    const analysis::Pricer pricer(context);
    tasks += pricer.graph.tasks.size();
    EXPECT_EQ(pricer.Predict({}).total.ns, 0) << seed;
    double extent_ns = 0;  // which bounds the rounding error
    for (const replay::Slot& slot : pricer.recorded) extent_ns = std::max(extent_ns, slot.end_ns);
    for (size_t task = 0; task < pricer.graph.tasks.size(); ++task) {
      const auto start_ns =
          static_cast<double>(pricer.graph.tasks[task].start_ns - pricer.graph.origin_ns);
      ASSERT_NEAR(pricer.recorded[task].start_ns, start_ns, 1 + 1e-14 * extent_ns) << seed;
    }
    for (const analysis::Finding& finding :
         analysis::FindStalls(pricer, analysis::StepExplainer(pricer.context))) {
      const replay::Estimate gain = finding.gain.value_or(replay::Prediction()).total;
      EXPECT_TRUE(gain.low_ns <= gain.ns && gain.ns <= gain.high_ns) << seed;
    }
  }
  EXPECT_GT(tasks, 1000U);
}

}  // namespace
}  // namespace gpuscope::testing
