// Programs that are kept from running, or that sleep of their own accord.
#include <gpuscope/gpuscope.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "programs/cuda_work.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

constexpr int64_t kPauseMs = 300;

// A thread's schedstat holds its time on a CPU, its time waiting for one, and how often it got one.
int64_t SchedulerField(const std::filesystem::path& task, int index) {
  std::ifstream file(task / "schedstat");
  int64_t value = 0;
  for (int i = 0; i <= index; ++i) file >> value;
  return value;
}

// Returns once the library's sampler has slept that many more times.
void AwaitSampler(int64_t sleeps) {
  const auto count = []() -> int64_t {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string line;
      std::getline(std::ifstream(task.path() / "comm"), line);
      if (line != "gpuscope-sched") continue;
      std::ifstream status(task.path() / "status");
      int64_t switches = 0;
      while (status >> line && line != "voluntary_ctxt_switches:") continue;
      return status >> switches ? switches : 0;
    }
    return 0;
  };
  const int64_t first = count();
  for (int tries = 0; count() < first + sleeps; ++tries, SleepMs(5)) {
    Require(tries < 20'000, "the sampler runs");
  }
}

void StartSampling() {
  GPUSCOPE("start");
  Spin(1000);
  FlushUntilDone();
  AwaitSampler(20);
}

}  // namespace

SCENARIO(sleeps_then_is_stopped) {
  StartSampling();
  {
    GPUSCOPE("asleep");
    SleepMs(kPauseMs);
  }
  AwaitSampler(20);
  {
    GPUSCOPE("stopped");
    raise(SIGSTOP);  // the test lets it go on
  }
  AwaitSampler(20);
  gpuscope::Snapshot("for flight mode");
  FlushUntilDone();
}

// Prints how long its main thread waited for a CPU.
SCENARIO(shares_one_cpu) {
  StartSampling();
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  Require(sched_setaffinity(0, sizeof one, &one) == 0, "the thread is pinned");
  std::atomic<bool> done{false};
  std::vector<std::thread> rivals(4);
  for (std::thread& rival : rivals) {
    rival = std::thread([&] {
      while (!done) continue;
    });
  }
  const auto waited_ns = [] { return SchedulerField("/proc/thread-self", 1); };
  const int64_t before_ns = waited_ns();
  while (waited_ns() - before_ns < kPauseMs * 1'000'000) continue;
  done = true;
  for (std::thread& rival : rivals) rival.join();
  AwaitSampler(20);
  gpuscope::Stop();
  FlushUntilDone();
  std::printf("%lld\n", static_cast<long long>(waited_ns()));
}
