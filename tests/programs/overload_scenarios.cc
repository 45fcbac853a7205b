// More than the library can keep up with, or keep.
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>

#include <atomic>
#include <cstdio>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "programs/faulty_system.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

// Prints the most that `work` and the end of its capture added to resident memory, in KiB.
template <class Work>
void MeasureGrowth(Work work) {
  const int64_t before_kib = ProcessStatus("VmRSS");
  work();
  gpuscope::Stop();
  FlushUntilDone();
  std::printf("%ld\n", ProcessStatus("VmHWM") - before_kib);
}

void RecordScopes(int64_t count) {
  for (; count > 0; --count) {
    GPUSCOPE("scope");
  }
}

}  // namespace

// Argument: how many scopes.
SCENARIO(flood_on_slow_disk) {
  SetDisk(Disk::kSlow);
  MeasureGrowth([] { RecordScopes(NumberArgument(0)); });
}

// Argument: how many rounds of five events, all with new names.
SCENARIO(distinct_names) {
  MeasureGrowth([] {
    for (int64_t i = NumberArgument(0); i > 0; --i) {
      const std::string name = "a name that is seen only once: " + std::to_string(i);
      GPUSCOPE(name, name, name);
      const gpuscope::Range range(name);
      nvtxDomainRegisterStringA(nullptr, name.c_str());
      nvtxRangePushA(name.c_str());
      gpuscope::Counter(name, 1);
      gpuscope::TrackAlloc(name, reinterpret_cast<void*>(i), 1);
      nvtxRangePop();
      if (i % 1000 == 0) SleepMs(1);
    }
  });
}

// Argument: how many threads, each with one scope.
SCENARIO(short_lived_threads) {
  MeasureGrowth([] {
    for (int64_t i = NumberArgument(0); i > 0; --i) std::thread(RecordScopes, 1).join();
  });
}

// Argument: how many threads, each with one scope, all alive at once.
SCENARIO(many_live_threads) {
  std::atomic<int64_t> waiting{NumberArgument(0)};
  std::vector<std::thread> threads(waiting);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      GPUSCOPE("scope");
      for (--waiting; waiting > 0;) SleepMs(50);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// Argument: how many scopes. Nothing here may wait for the disk, which never comes back.
SCENARIO(stop_on_stalled_disk) {
  gpuscope::Mark("on disk");
  FlushUntilDone();
  SetDisk(Disk::kStalled);
  AwaitDiskFault();
  RecordScopes(NumberArgument(0));
  gpuscope::Stop();
  gpuscope::Start();
  gpuscope::Stop();
  std::puts("stopped");
}

// 100 scopes before the disk fills, 200 while it is full, and 400 after.
SCENARIO(disk_fills_and_recovers) {
  RecordScopes(100);
  FlushUntilDone();
  SetDisk(Disk::kFull);
  RecordScopes(200);
  FlushUntilDone();
  SetDisk(Disk::kSound);
  RecordScopes(400);
}

// Argument: how many scopes, slowly enough that none is dropped in memory.
SCENARIO(paced_scopes) {
  for (int64_t left = NumberArgument(0); left > 0; left -= 50'000) {
    RecordScopes(50'000);
    FlushUntilDone();
  }
}

// Argument: how many scopes. Each takes 8 bytes or more, however regular the clock is.
SCENARIO(incompressible_scopes) {
  std::mt19937_64 random(1);
  for (int64_t i = NumberArgument(0); i > 0; --i) {
    GPUSCOPE("scope", "noise", random());
    if (i % 10'000 == 0) FlushUntilDone();
  }
}

// A write past the limit raises SIGXFSZ, which kills by default.
SCENARIO(file_size_limit) {
  const rlimit limit{16 << 10, 16 << 10};
  Require(setrlimit(RLIMIT_FSIZE, &limit) == 0, "the limit is set");
  RecordScopes(10);
  FlushUntilDone();
  RecordScopes(200'000);
}
