// Tests how GPU work is charged to scopes, and how scopes are projected onto streams.
#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "core/model/names.h"
#include "core/model/projection.h"
#include "support/trace_builder.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

TEST(Attribution, GoesByTheMiddleOfTheCallOnItsOwnThread) {
  TraceBuilder builder;
  builder.Scope("early", 10, 103);
  builder.Scope("late", 103, 200);
  builder.Scope("elsewhere", 10, 1000, /*thread=*/2);
  builder.Kernel(builder.Launch(100, 110), 500, 600);
  builder.Kernel(builder.Launch(300, 310), 150, 160);
  builder.Kernel(/*correlation=*/0, 150, 160);
  EXPECT_EQ(OperationCounts(builder.Build()), (Counts{{"late: k", 1}, {": k", 2}}));
}

TEST(Attribution, OfTwoScopesWithEqualTimesTheOneWrittenLastIsTheParent) {
  TraceBuilder builder;
  builder.Scope("child", 10, 20);
  builder.Scope("parent", 10, 20);
  EXPECT_EQ(ScopeCounts(builder.Build()), (Counts{{"parent", 1}, {"parent/child", 1}}));
}

TEST(Attribution, AReplayedNodeDropsTheLeadingScopesThatItSharesWithTheReplay) {
  TraceBuilder builder;
  builder.Scope("inner", 20, 90);
  builder.Scope("step", 10, 100);
  const uint64_t replay = builder.Launch(30, 40);
  builder.Kernel(replay, 50, 60, {"step", "attn"});
  builder.Kernel(replay, 60, 70, {"warm", "step"});
  builder.Kernel(replay, 70, 80, {"step"});
  EXPECT_EQ(
      OperationCounts(builder.Build()),
      (Counts{{"step/inner/attn: k", 1}, {"step/inner/warm/step: k", 1}, {"step/inner: k", 1}}));
}

TEST(Attribution, ADriverCallInsideARuntimeCallCountsOnceEvenWithItsOwnId) {
  TraceBuilder builder;
  builder.Launch(10, 50);
  builder.Kernel(builder.Launch(20, 30), 60, 70);
  builder.records.calls.back().domain = pb::CALL_DRIVER;
  builder.Launch(50, 55);
  builder.records.calls.back().domain = pb::CALL_DRIVER;
  const model::Trace trace = builder.Build();
  EXPECT_THAT(trace.records.calls, SizeIs(2));
  EXPECT_THAT(trace.operation_call, ElementsAre(0));
}

TEST(Projection, NestsStrictlyWhenKernelsOverlapOrThreadsInterleave) {
  TraceBuilder builder;
  builder.Scope("a", 11, 20);
  builder.Scope("b", 20, 30);
  builder.Scope("step", 10, 50);
  builder.Scope("other", 10, 50, /*thread=*/2);
  builder.Kernel(builder.Launch(12, 14), 100, 120);
  builder.Kernel(builder.Launch(22, 24), 115, 130);
  builder.Kernel(builder.Launch(32, 34, /*thread=*/2), 130, 140);
  builder.Kernel(builder.Launch(42, 44), 150, 160);
  const model::Trace trace = builder.Build();
  std::vector<std::string> pieces;
  for (const model::ProjectedScope& scope : model::ProjectScopes(trace, {0, 1, 2, 3})) {
    pieces.push_back(absl::StrCat(model::PathName(trace.records, scope.path), " ", scope.start_ns,
                                  "-", scope.end_ns()));
  }
  EXPECT_THAT(pieces, ElementsAre("step 100-130", "step/a 100-115", "step/b 115-130",
                                  "other 130-140", "step 150-160"));
}

}  // namespace
}  // namespace gpuscope::testing
