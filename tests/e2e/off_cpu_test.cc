// Tests that time in which the host is kept from running is recorded, and only that.
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "absl/algorithm/container.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

class OffCpu : public ::testing::TestWithParam<std::string> {
 protected:
  static std::vector<format::OffCpu> RowsOf(const model::Trace& trace, uint32_t thread) {
    std::vector<format::OffCpu> rows;
    absl::c_copy_if(trace.records.off_cpu, std::back_inserter(rows),
                    [&](const format::OffCpu& row) { return row.thread == thread; });
    return rows;
  }

  Sandbox sandbox_;
  const Environment settings_ = OnSimulator({{"GPUSCOPE", GetParam()}, {"GPUSCOPE_WINDOW", "1h"}});
};

TEST_P(OffCpu, AStopOfTheProcessIsRecordedAndASleepIsNot) {
  const pid_t child = sandbox_.Start(CudaScenario("sleeps_then_is_stopped"), settings_);
  siginfo_t change{};
  ASSERT_EQ(waitid(P_PID, child, &change, WSTOPPED | WEXITED | WNOWAIT), 0);
  constexpr int64_t kStoppedNs = 300 * base::kMillisecondNs;
  std::this_thread::sleep_for(std::chrono::nanoseconds(kStoppedNs));
  kill(child, SIGCONT);
  ASSERT_EQ(sandbox_.Wait(child).exit_status, 0);

  const model::Trace trace = sandbox_.LoadOnlyTrace();
  const format::Scope& stopped = ScopeAt(trace, "stopped");
  const format::Scope& asleep = ScopeAt(trace, "asleep");
  std::vector<format::OffCpu> freezes = RowsOf(trace, 0);
  // A CPU quota around the tests may add others, but none as long.
  const auto is_short = [](const format::OffCpu& row) { return row.off_ns < kStoppedNs * 9 / 10; };
  freezes.erase(std::remove_if(freezes.begin(), freezes.end(), is_short), freezes.end());
  ASSERT_THAT(freezes, ::testing::SizeIs(1));
  EXPECT_GT(freezes[0].start_ns, asleep.end_ns());
  EXPECT_LE(freezes[0].start_ns, stopped.end_ns() - kStoppedNs);
  EXPECT_GE(freezes[0].end_ns(), stopped.start_ns + kStoppedNs);
  EXPECT_LE(freezes[0].off_ns, freezes[0].duration_ns);
}

INSTANTIATE_TEST_SUITE_P(Modes, OffCpu, ::testing::Values("1", "flight"));

TEST(RunDelay, IsRecordedForAThreadThatSharesItsCpu) {
  if (base::ReadSmallFile("/proc/self/schedstat").empty()) GTEST_SKIP() << "needs schedstat";
  Sandbox sandbox;
  const Outcome run = sandbox.Trace(CudaScenario("shares_one_cpu"), OnSimulator());
  const model::Trace trace = sandbox.LoadOnlyTrace();
  int64_t off_ns = 0;
  for (const format::OffCpu& row : trace.records.off_cpu) {
    if (row.thread == trace.state.process().pid()) off_ns += row.off_ns;
  }
  EXPECT_GT(off_ns, 0);
  EXPECT_LE(off_ns, std::stoll(run.out)) << "no wait is counted twice";
  EXPECT_TRUE(absl::c_is_sorted(
      trace.records.off_cpu, [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; }));
}

}  // namespace
}  // namespace gpuscope::testing
