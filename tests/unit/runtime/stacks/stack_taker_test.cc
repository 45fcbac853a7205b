#include "runtime/stacks/stack_taker.h"

#include <gtest/gtest.h>

#include <set>

#include "core/events/stack_rows.h"

namespace gpuscope::runtime {
namespace {

TEST(RateLimiter, PermitsABurstAndThenRegainsOneEachPeriod) {
  RateLimiter<3, 10> limiter;
  const auto taken_at = [&](int64_t now_ns) {
    int taken = 0;
    while (limiter.Take(now_ns)) ++taken;
    return taken;
  };
  EXPECT_EQ(taken_at(100), 3);
  EXPECT_EQ(taken_at(109), 0);
  EXPECT_EQ(taken_at(120), 2);
  EXPECT_EQ(taken_at(1000), 3);
}

TEST(StackTaker, TakesNoneUnlessWanted) {
  StackTaker taker(1 << 20, /*with_python=*/true, [] { return false; });
  events::Event event(events::EventKind::kCallStack);
  StackTaker::Frames spill;
  EXPECT_FALSE(taker.Take(cuda_api::CallRole::kSync, event, spill));
}

// Each `path` gives another stack of the same depth.
template <class Action>
void Descend(uint32_t path, const Action& action) {
  if (path == 1) return action();
  if (path % 2 == 0) Descend(path / 2, action);
  if (path % 2 == 1) Descend(path / 2, action);
}

TEST(StackTaker, GivesEachPathItsOwnStackEvenOnceItsMemoryIsFull) {
  StackTaker taker(52 << 10, /*with_python=*/true, [] { return true; });
  format::Records records;
  events::HostFacts host;
  host.stacks = taker.registry().table();
  events::StackRows rows(host, records);
  std::set<std::pair<uint32_t, uint32_t>> stacks_by_path;
  std::set<uint32_t> stacks;
  int spilled = 0;
  for (uint32_t turn = 0; turn < 768; ++turn) {
    const uint32_t path = 256 + turn % 256;
    Descend(path, [&] {
      events::Event event(events::EventKind::kCallStack);
      StackTaker::Frames spill;
      ASSERT_TRUE(taker.Take(cuda_api::CallRole::kSync, event, spill));
      spilled += event.extra == 0 ? 1 : 0;
      std::string bytes;
      events::Serialize(event, events::kMaxEventTextBytes, [&](const void* data, size_t size) {
        if (size > 0) bytes.append(static_cast<const char*>(data), size);
      });
      const uint32_t stack = rows.StackOf(events::EventView(bytes));
      stacks.insert(stack);
      stacks_by_path.emplace(path, stack);
    });
  }
  EXPECT_EQ(stacks.size(), 256U);
  EXPECT_EQ(stacks_by_path.size(), 256U);
  EXPECT_GT(spilled, 0);
  EXPECT_LT(spilled, 768);
}

}  // namespace
}  // namespace gpuscope::runtime
