#include <gmock/gmock.h>

#include "core/events/correlation.h"
#include "core/events/open_scopes.h"

namespace gpuscope::testing {
namespace {

using ::testing::SizeIs;

class OpenScopes : public ::testing::Test {
 protected:
  void Begin(pb::ScopeKind kind, events::Tag closed_by, uint64_t token) {
    events::BegunScope scope;
    scope.token = token;
    scope.kind = kind;
    scope.closed_by = closed_by;
    open_.Begin(std::move(scope));
  }

  uint64_t Evicted() const {
    uint64_t count = 0;
    for (const format::Loss& loss : records_.losses) {
      if (records_.strings[loss.reason] == "open_scope_limit") count += loss.count;
    }
    return count;
  }

  format::Records records_;
  events::ScopeRows rows_{events::NameTable(), records_};
  events::OpenScopes open_{512 << 10, rows_};
};

TEST_F(OpenScopes, ARangeWhoseEndIsReadAPassBeforeItsBeginIsStillClosed) {
  open_.SelectThread(2);
  open_.End(events::kRangeEnd, 5, 100);
  open_.FinishPass();
  open_.SelectThread(1);
  Begin(pb::SCOPE_RANGE, events::kRangeEnd, 5);
  open_.FinishPass();
  ASSERT_THAT(records_.scopes, SizeIs(1));
  EXPECT_EQ(records_.scopes[0].duration_ns, 100);
  EXPECT_EQ(records_.scopes[0].end_thread, 2U);
}

TEST_F(OpenScopes, AScopeThatEndsOnAnotherThreadIsClosedWhicheverIsReadFirst) {
  open_.SelectThread(1);
  Begin(pb::SCOPE_NESTED, events::kEnd, 5);
  open_.SelectThread(2);
  open_.End(events::kEnd, 5, 100);
  open_.End(events::kEnd, 6, 200);
  open_.FinishPass();
  open_.SelectThread(1);
  Begin(pb::SCOPE_NESTED, events::kEnd, 6);
  open_.ExitThread();
  ASSERT_THAT(records_.scopes, SizeIs(2));
  EXPECT_EQ(records_.scopes[0].duration_ns, 100);
  EXPECT_EQ(records_.scopes[1].duration_ns, 200);
  EXPECT_EQ(records_.scopes[1].end_thread, 2U);
  EXPECT_EQ(open_.used_bytes(), 0U);
}

TEST_F(OpenScopes, EndlessLeaksAreAccountedForAndDoNotCrowdOutRealScopes) {
  constexpr uint64_t kLeaks = 20'000;
  open_.SelectThread(1);
  Begin(pb::SCOPE_NESTED, events::kEnd, 1);
  for (uint64_t token = 2; token < 2 + kLeaks; ++token) {
    Begin(pb::SCOPE_NESTED, events::kPop, token);
    Begin(pb::SCOPE_RANGE, events::kRangeEnd, token);
  }
  Begin(pb::SCOPE_NESTED, events::kEnd, 2);
  open_.End(events::kEnd, 2, 10);
  open_.End(events::kEnd, 1, 20);
  ASSERT_THAT(records_.scopes, SizeIs(2));
  EXPECT_EQ(records_.scopes[1].duration_ns, 20);
  open_.Restate(rows_, 30);
  EXPECT_LT(records_.scopes.size(), 4000U);
  EXPECT_EQ(records_.scopes.size() + Evicted(), 2 + 2 * kLeaks);
}

TEST_F(OpenScopes, ALeakOnOtherThreadsCostsAHealthyOneNeitherItsOldestNorItsNewest) {
  constexpr uint64_t kRounds = 20'000;
  open_.SelectThread(1);
  Begin(pb::SCOPE_RANGE, events::kRangeEnd, 1);
  for (uint64_t token = 2; token < 2 + 2 * kRounds; token += 2) {
    open_.SelectThread(1);
    Begin(pb::SCOPE_NESTED, events::kEnd, token);
    Begin(pb::SCOPE_RANGE, events::kRangeEnd, token);
    open_.SelectThread(static_cast<uint32_t>(2 + token % 32));
    Begin(pb::SCOPE_NESTED, events::kPop, token);
    Begin(pb::SCOPE_RANGE, events::kRangeEnd, token + 1);
    open_.SelectThread(1);
    open_.End(events::kRangeEnd, token, 10);
    open_.End(events::kEnd, token, 10);
  }
  open_.End(events::kRangeEnd, 1, 20);
  EXPECT_THAT(records_.scopes, SizeIs(2 * kRounds + 1));
  EXPECT_GT(Evicted(), kRounds);
}

TEST_F(OpenScopes, NorDoesALeakOfOneRangeByEachOfManyShortLivedThreads) {
  open_.SelectThread(1);
  Begin(pb::SCOPE_NESTED, events::kEnd, 1);
  for (uint32_t thread = 2; thread < 20'000; ++thread) {
    open_.SelectThread(thread);
    Begin(pb::SCOPE_RANGE, events::kRangeEnd, thread);
    open_.ExitThread();
    ASSERT_TRUE(Evicted() == 0 || open_.used_bytes() > 450 << 10) << "it evicts only what it must";
    records_.losses.resize(std::min<size_t>(records_.losses.size(), 1));
  }
  open_.SelectThread(1);
  open_.End(events::kEnd, 1, 20);
  EXPECT_THAT(records_.scopes, SizeIs(1));
}

TEST_F(OpenScopes, OfTooManyRangesOnOneThreadTheOldestAndTheNewestStay) {
  constexpr uint64_t kRanges = 20'000;
  open_.SelectThread(1);
  for (uint64_t id = 1; id <= kRanges; ++id) Begin(pb::SCOPE_RANGE, events::kRangeEnd, id);
  for (uint64_t i = 0; i < 1000; ++i) {
    open_.End(events::kRangeEnd, 1 + i, 10);
    open_.End(events::kRangeEnd, kRanges - i, 10);
  }
  EXPECT_THAT(records_.scopes, SizeIs(2000));
}

TEST_F(OpenScopes, AfterALostEndNoEarlierRangeHasADurationUntilItsOwnEndComes) {
  open_.SelectThread(1);
  Begin(pb::SCOPE_RANGE, events::kRangeEnd, 1);
  Begin(pb::SCOPE_RANGE, events::kRangeEnd, 2);
  open_.NoteLostEnd(5);
  open_.End(events::kRangeEnd, 2, 10);
  open_.Restate(rows_, 30);
  ASSERT_THAT(records_.scopes, SizeIs(2));
  EXPECT_EQ(records_.scopes[0].duration_ns, 10);
  EXPECT_EQ(records_.scopes[1].state, pb::SCOPE_UNCLOSED);
  EXPECT_EQ(records_.scopes[1].duration_ns, 0);
}

TEST(CorrelationWidener, FollowsAWrapEvenOutOfOrder) {
  events::CorrelationWidener widener;
  EXPECT_EQ(widener.Widen(0xFFFFFFFE), 0xFFFFFFFEU);
  EXPECT_EQ(widener.Widen(2), 0x100000002U);
  EXPECT_EQ(widener.Widen(0xFFFFFFFF), 0xFFFFFFFFU);
  EXPECT_EQ(widener.Widen(0), 0U);
}

}  // namespace
}  // namespace gpuscope::testing
