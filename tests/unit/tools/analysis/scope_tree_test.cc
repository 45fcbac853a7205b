#include <gmock/gmock.h>

#include "support/trace_builder.h"
#include "tools/analysis/scope_tree.h"
#include "tools/import/cut.h"

namespace gpuscope::testing {
namespace {

using ::testing::SizeIs;

std::vector<analysis::ScopeTotal> TreeOf(TraceBuilder& builder) {
  analysis::ScopeTreeBuilder tree;
  tree.Add(builder.Build());
  return tree.Finish();
}

TEST(ScopeTree, PercentilesAreByNearestRankAndParentsIncludeChildren) {
  TraceBuilder builder;
  for (int64_t i = 1; i <= 200; ++i) {
    builder.Scope("step", 1000 * i, 1000 * i + 10 + i);
    builder.Kernel(builder.Launch(1000 * i + 1, 1000 * i + 3), 1000 * i + 5, 1000 * i + 5 + 2 * i);
  }
  builder.Scope("run", 1, 1'000'000);
  const std::vector<analysis::ScopeTotal> rows = TreeOf(builder);
  ASSERT_THAT(rows, SizeIs(2));
  EXPECT_EQ(rows[0].gpu_ns, 200 * 201);
  EXPECT_EQ(rows[0].kernels, 200U);
  EXPECT_EQ(rows[1].path, "run/step");
  EXPECT_EQ(rows[1].host_ns, 2000 + 100 * 201);
  EXPECT_EQ(rows[1].host_p50_ns, 110);
  EXPECT_EQ(rows[1].host_p99_ns, 208);
  EXPECT_EQ(rows[1].gpu_p50_ns, 200);
  EXPECT_EQ(rows[1].gpu_p99_ns, 396);
}

TEST(ScopeTree, WorkWhoseLaunchWasCutAwayCountsButIsNoReplayAndNoSample) {
  TraceBuilder builder;
  builder.Scope("layer", 10, 90);
  builder.Scope("step", 5, 95);
  for (int64_t i = 0; i < 5; ++i) {
    builder.Kernel(builder.Launch(20 + 10 * i, 25 + 10 * i), 110 + 10 * i, 111 + 10 * i);
  }
  builder.Scope("step", 200, 300);
  builder.Kernel(builder.Launch(210, 215), 220, 260);
  model::Trace trace = builder.Build();
  import::CutTrace(trace, {100, 400});
  analysis::ScopeTreeBuilder tree;
  tree.Add(trace);
  const std::vector<analysis::ScopeTotal> rows = tree.Finish();
  ASSERT_THAT(rows, SizeIs(2));
  EXPECT_EQ(rows[0].replays, 0U);
  EXPECT_EQ(rows[0].gpu_ns, 45);
  EXPECT_EQ(rows[0].kernels, 6U);
  EXPECT_EQ(rows[0].gpu_p50_ns, 40);
  EXPECT_EQ(rows[1].path, "step/layer");
  EXPECT_EQ(rows[1].gpu_ns, 5);
  EXPECT_EQ(rows[1].gpu_p50_ns, std::nullopt);
}

TEST(ScopeTree, AnOpenScopeHasWorkAndTimeSoFarButNoPercentile) {
  TraceBuilder builder;
  builder.Scope("hung", 10, 50).state = pb::SCOPE_OPEN;
  builder.Kernel(builder.Launch(60, 62), 70, 75);
  const std::vector<analysis::ScopeTotal> rows = TreeOf(builder);
  ASSERT_THAT(rows, SizeIs(1));
  EXPECT_EQ(rows[0].open, 1U);
  EXPECT_EQ(rows[0].host_ns, 40);
  EXPECT_EQ(rows[0].gpu_ns, 5);
  EXPECT_EQ(rows[0].host_p50_ns, std::nullopt);
}

}  // namespace
}  // namespace gpuscope::testing
