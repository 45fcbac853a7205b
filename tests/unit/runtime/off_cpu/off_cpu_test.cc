// Tests how a freeze is told from other lateness, and how the scheduler's files are read.
#include <gmock/gmock.h>

#include "runtime/off_cpu/freeze.h"
#include "runtime/off_cpu/scheduler_files.h"

namespace gpuscope::testing {
namespace {

// For a sleep of 4 ms.
int64_t FrozenMs(int64_t elapsed_ms, int64_t run_delay_ms, int64_t throttled_ms, int switches) {
  constexpr int64_t kMs = base::kMillisecondNs;
  return runtime::FrozenNs(
             {4 * kMs, elapsed_ms * kMs, run_delay_ms * kMs, throttled_ms * kMs, switches}) /
         kMs;
}

TEST(Freeze, LatenessAloneIsNone) {
  EXPECT_EQ(FrozenMs(62, 58, 0, 1), 0) << "the machine was busy";
  EXPECT_EQ(FrozenMs(62, 0, 0, 1), 0) << "the virtual CPU did not run";
  EXPECT_EQ(FrozenMs(62, 57, 0, 2), 0) << "it took a page fault on a busy machine";
}

TEST(Freeze, AStopCountsWithoutTheWaitForACpuAfterIt) {
  EXPECT_EQ(FrozenMs(62, 0, 0, 2), 60);
  EXPECT_EQ(FrozenMs(82, 20, 0, 2), 60);
  EXPECT_EQ(FrozenMs(6, 0, 0, 2), 0);
}

TEST(Freeze, AQuotaCountsForNoLongerThanBothTheThreadAndTheCgroupSaw) {
  EXPECT_EQ(FrozenMs(62, 58, 240, 1), 60) << "the cgroup adds up its CPUs";
  EXPECT_EQ(FrozenMs(62, 58, 10, 1), 12);
}

TEST(SchedulerFiles, GiveTheirTimesInEitherVersionOfCgroups) {
  EXPECT_EQ(runtime::ParseRunDelayNs("851063 63239 1\n"), 63239);
  EXPECT_EQ(runtime::ParseRunDelayNs(""), std::nullopt);
  EXPECT_EQ(runtime::ParseThrottledNs("usage_usec 9\nnr_throttled 2\nthrottled_usec 70\n"), 70'000);
  EXPECT_EQ(runtime::ParseThrottledNs("nr_periods 5\nnr_throttled 2\nthrottled_time 70\n"), 70);
  EXPECT_EQ(runtime::ParseThrottledNs("usage_usec 9\nuser_usec 8\n"), std::nullopt);
  EXPECT_THAT(runtime::CpuStatPaths("3:cpuset:/other\n2:cpu,cpuacct:/pod\n0::/\n"),
              ::testing::ElementsAre("/sys/fs/cgroup/cpu/pod/cpu.stat",
                                     "/sys/fs/cgroup/cpu/cpu.stat", "/sys/fs/cgroup/cpu.stat"));
}

}  // namespace
}  // namespace gpuscope::testing
