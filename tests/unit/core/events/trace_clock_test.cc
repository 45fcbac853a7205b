#include <gmock/gmock.h>

#include "core/events/trace_clock.h"

namespace gpuscope::testing {
namespace {

constexpr int64_t kStartNs = 1'800'000'000'000'000'000;
constexpr int64_t kMs = 1'000'000;
constexpr int64_t kHourNs = 3'600'000 * kMs;

// A counter of 3 GHz, and a source clock that is off by `step_ns`.
events::ClockReading At(int64_t elapsed_ns, int64_t step_ns = 0) {
  return {static_cast<uint64_t>(5000 + 3 * elapsed_ns), kStartNs + elapsed_ns + step_ns, elapsed_ns,
          50};
}

TEST(TraceClock, InterpolatesTicksAndLeavesSourceTimesExact) {
  events::TraceClock clock(At(0));
  for (int i = 1; i <= 1000; ++i) clock.Add(At(10 * kMs * i));
  for (const int64_t elapsed_ns : {int64_t{777}, 9995 * kMs + 1, 10'001 * kMs}) {
    EXPECT_LE(std::abs(clock.FromTicks(At(elapsed_ns).ticks) - (kStartNs + elapsed_ns)), 1);
  }
  EXPECT_EQ(clock.FromSource(kStartNs + 123), kStartNs + 123);
}

// A report tells that a capture ran until exit by its ending at the last reading.
TEST(TraceClock, GivesAReadingItsOwnTime) {
  events::TraceClock clock(At(0));
  for (int64_t i = 1; i <= 1000; ++i) {
    events::ClockReading reading = At(10'007 * i * i);
    reading.ticks += static_cast<uint64_t>(i);
    clock.Add(reading);
    ASSERT_EQ(clock.FromTicks(reading.ticks), reading.source_ns) << i;
  }
}

TEST(TraceClock, RemovesAStepInEitherDirectionEvenFromRecordsThatComeLate) {
  for (const int64_t step_ns : {kHourNs, -kHourNs}) {
    events::TraceClock clock(At(0));
    clock.Add(At(10 * kMs));
    EXPECT_EQ(clock.Origin(), kStartNs);
    clock.Add(At(20 * kMs, step_ns));
    EXPECT_EQ(clock.FromSource(At(12 * kMs).source_ns), kStartNs + 12 * kMs);
    EXPECT_EQ(clock.FromSource(At(18 * kMs, step_ns).source_ns), kStartNs + 18 * kMs);
    EXPECT_LE(std::abs(clock.FromTicks(At(15 * kMs).ticks) - (kStartNs + 15 * kMs)), 1);
  }
}

TEST(TraceClock, FollowsAStepThatComesBeforeItsFirstUse) {
  events::TraceClock clock(At(0));
  clock.Add(At(10 * kMs, kHourNs));
  EXPECT_EQ(clock.Origin(), kStartNs + kHourNs);
  EXPECT_EQ(clock.FromSource(kStartNs + kHourNs + 5), kStartNs + kHourNs + 5);
}

}  // namespace
}  // namespace gpuscope::testing
