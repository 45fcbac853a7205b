#include "runtime/os/worker_thread.h"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>

#include "core/base/clock.h"

namespace gpuscope::runtime {
namespace {

// No pause or wait of this length runs out, so every round here is one that was asked for.
constexpr int64_t kForeverNs = 3600 * base::kSecondNs;

TEST(WorkerThread, EachWaitGetsARoundThatBeganAfterItAndStopWaitsForTheLast) {
  WorkerThread worker;
  std::atomic<int> input{0};
  std::atomic<int> output{0};
  const auto body = [&] {
    while (worker.NextRound(kForeverNs)) {
      if (worker.round_was_requested()) output = input.load();
    }
    output = -1;
  };
  ASSERT_EQ(worker.Start("test", body), absl::OkStatus());
  for (int value = 1; value <= 20; ++value) {
    worker.Wake();
    input = value;
    EXPECT_TRUE(worker.RunRoundAndWait(kForeverNs));
    EXPECT_EQ(output, value);
  }
  EXPECT_TRUE(worker.Stop(kForeverNs));
  EXPECT_EQ(output, -1);
  EXPECT_FALSE(worker.RunRoundAndWait(kForeverNs));
}

TEST(WorkerThread, WaitsForAStuckThreadRunOut) {
  WorkerThread worker;
  std::atomic<bool> released{false};
  const auto body = [&] { base::WaitUntil(kForeverNs, [&] { return released.load(); }); };
  ASSERT_EQ(worker.Start("test", body), absl::OkStatus());
  EXPECT_FALSE(worker.RunRoundAndWait(base::kMillisecondNs));
  EXPECT_FALSE(worker.Stop(base::kMillisecondNs));
  released = true;
  EXPECT_TRUE(worker.Stop(kForeverNs));
}

TEST(WorkerThread, ARoundThatThrowsReleasesItsWaiterWithAFailure) {
  WorkerThread worker;
  const auto body = [&] {
    while (worker.NextRound(kForeverNs)) throw std::runtime_error("thrown by the test");
  };
  ASSERT_EQ(worker.Start("test", body), absl::OkStatus());
  EXPECT_FALSE(worker.RunRoundAndWait(kForeverNs));
  EXPECT_TRUE(worker.Stop(kForeverNs));
}

TEST(WorkerThread, AThreadStartedAfterStopGoesStraightToItsLastRound) {
  WorkerThread worker;
  EXPECT_TRUE(worker.Stop(0));
  EXPECT_FALSE(worker.started());
  const auto body = [&] { EXPECT_FALSE(worker.NextRound(kForeverNs)); };
  ASSERT_EQ(worker.Start("test", body), absl::OkStatus());
  EXPECT_TRUE(worker.started());
  EXPECT_TRUE(worker.Stop(kForeverNs));
}

}  // namespace
}  // namespace gpuscope::runtime
