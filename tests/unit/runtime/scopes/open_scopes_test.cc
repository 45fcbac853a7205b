#include <gmock/gmock.h>

#include "runtime/buffer/correlation.h"
#include "runtime/scopes/open_scopes.h"

namespace gpuscope::testing {
namespace {

using ::testing::SizeIs;

class OpenScopes : public ::testing::Test {
 protected:
  void Begin(pb::ScopeKind kind, runtime::Tag closed_by, uint64_t token) {
    runtime::BegunScope scope;
    scope.token = token;
    scope.kind = kind;
    scope.closed_by = closed_by;
    open_.Begin(std::move(scope));
  }

  runtime::NameRegistry names_{4096};
  format::Records records_;
  runtime::ScopeRows rows_{names_, records_};
  base::LossCounters losses_;
  runtime::OpenScopes open_{256 << 10, rows_, losses_};
};

TEST_F(OpenScopes, ARangeWhoseEndIsReadAPassBeforeItsBeginIsStillClosed) {
  open_.SelectThread(2);
  open_.End(runtime::kRangeEnd, 5, 100);
  open_.MatchEarlyEnds();
  open_.SelectThread(1);
  Begin(pb::SCOPE_RANGE, runtime::kRangeEnd, 5);
  open_.MatchEarlyEnds();
  ASSERT_THAT(records_.scopes, SizeIs(1));
  EXPECT_EQ(records_.scopes[0].duration_ns, 100);
  EXPECT_EQ(records_.scopes[0].end_thread, 2U);
}

TEST_F(OpenScopes, EndlessLeaksAreAccountedForAndDoNotCrowdOutRealScopes) {
  constexpr uint64_t kLeaks = 20'000;
  open_.SelectThread(1);
  Begin(pb::SCOPE_NESTED, runtime::kEnd, 1);
  for (uint64_t token = 2; token < 2 + kLeaks; ++token) {
    Begin(pb::SCOPE_NESTED, runtime::kPop, token);
    Begin(pb::SCOPE_RANGE, runtime::kRangeEnd, token);
  }
  Begin(pb::SCOPE_NESTED, runtime::kEnd, 2);
  open_.End(runtime::kEnd, 2, 10);
  open_.End(runtime::kEnd, 1, 20);
  ASSERT_THAT(records_.scopes, SizeIs(2));
  EXPECT_EQ(records_.scopes[1].duration_ns, 20);
  open_.Restate(rows_, 30);
  EXPECT_LT(records_.scopes.size(), 4000U);
  EXPECT_EQ(records_.scopes.size() + losses_.Take(base::Loss::kOpenScopeLimit), 2 + 2 * kLeaks);
}

TEST(CorrelationWidener, FollowsAWrapEvenOutOfOrder) {
  runtime::CorrelationWidener widener;
  EXPECT_EQ(widener.Widen(0xFFFFFFFE), 0xFFFFFFFEU);
  EXPECT_EQ(widener.Widen(2), 0x100000002U);
  EXPECT_EQ(widener.Widen(0xFFFFFFFF), 0xFFFFFFFFU);
  EXPECT_EQ(widener.Widen(0), 0U);
}

}  // namespace
}  // namespace gpuscope::testing
