// Programs for GPUSCOPE=flight.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "gpuscope/gpuscope.h"
#include "programs/cuda_work.h"
#include "programs/faulty_system.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

constexpr uint64_t kHourNs = 3'600'000'000'000;

void Decode() {
  GPUSCOPE("decode");
  Spin(1000);
  Check(cudaDeviceSynchronize());
}

// Few enough at a time that none is dropped.
void RecordNamed(const std::string& prefix, int count) {
  for (int i = 0; i < count; ++i) {
    const gpuscope::Scope scope(prefix + std::to_string(i * 2654435761U));
    if (i % 2000 == 1999) FlushUntilDone();
  }
}

std::atomic<int> first_calls{0};
std::atomic<int> second_calls{0};
struct sigaction found_by_second {};

void FirstHandler(int /*signal*/) { ++first_calls; }

// As well-behaved libraries do, it calls the handler that it found.
void SecondHandler(int signal, siginfo_t* info, void* context) {
  if (info->si_signo == signal) ++second_calls;
  if ((found_by_second.sa_flags & SA_SIGINFO) != 0) {
    found_by_second.sa_sigaction(signal, info, context);
  } else {
    found_by_second.sa_handler(signal);
  }
}

void AwaitHandlerOtherThan(void* handler) {
  for (struct sigaction now{};; SleepMs(1)) {
    sigaction(SIGUSR2, nullptr, &now);
    if (reinterpret_cast<void*>(now.sa_handler) != handler) return;
  }
}

void RaiseAndExpect(int first, int second) {
  first_calls = second_calls = 0;
  std::raise(SIGUSR2);
  Require(first_calls == first && second_calls == second, "each of the host's handlers ran once");
  FlushUntilDone();
}

}  // namespace

SCENARIO(no_trigger) {
  gpuscope::Start();
  for (int i = 0; i < 100; ++i) Decode();
  gpuscope::Stop();
  FlushUntilDone();
}

// What it sets up has left the ring by the time of the snapshot.
SCENARIO(old_state) {
  GPUSCOPE("main");
  constexpr size_t kGranule = 2 << 20;
  void* kept = nullptr;
  void* freed_early = nullptr;
  void* freed_late = nullptr;
  Check(cudaMalloc(&kept, 4096));
  Check(cudaMalloc(&freed_early, 512));
  Check(cudaMalloc(&freed_late, 1024));
  gpuscope::TrackAlloc("cache", kept, 100);
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUdeviceptr address = 0;
  CUmemGenericAllocationHandle handle = 0;
  Check(cuMemAddressReserve(&address, kGranule, 0, 0, 0));
  Check(cuMemCreate(&handle, kGranule, &properties, 0));
  Check(cuMemMap(address, kGranule, 0, handle, 0));
  Check(cuMemRelease(handle));
  Check(cudaFree(freed_early));
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = CaptureGraph(stream, [&] {
    GPUSCOPE("attention");
    Spin(1000, stream);
  });
  gpuscope::Mark(std::string(300 << 10, 'x'));  // a loss, long before the snapshot
  gpuscope::Stop();
  FlushUntilDone();
  SleepMs(3500);
  FlushUntilDone();
  {
    GPUSCOPE("replay");
    Check(cudaGraphLaunch(graph, stream));
    Check(cudaFree(freed_late));
    Check(cuMemUnmap(address, kGranule));
  }
  gpuscope::Snapshot("slow \"request\"\n");
  FlushUntilDone();
  _exit(0);
}

// Argument: how long the slow step is, in medians of about 10 ms. The program ends right after it.
SCENARIO(one_slow_step) {
  Decode();
  std::vector<std::chrono::nanoseconds> times;
  for (int i = 0; i < 32; ++i) {
    const auto start = std::chrono::steady_clock::now();
    {
      GPUSCOPE("step");
      SleepMs(10);
    }
    times.push_back(std::chrono::steady_clock::now() - start);
  }
  std::sort(times.begin(), times.end());
  GPUSCOPE("step");
  std::this_thread::sleep_for(times[16] * NumberArgument(0));
  Decode();
}

SCENARIO(signal_handlers) {
  RaiseAndExpect(0, 0);
  std::signal(SIGUSR2, FirstHandler);
  AwaitHandlerOtherThan(reinterpret_cast<void*>(FirstHandler));
  RaiseAndExpect(1, 0);
  struct sigaction second {};
  second.sa_sigaction = SecondHandler;
  second.sa_flags = SA_SIGINFO;
  sigaction(SIGUSR2, &second, &found_by_second);
  AwaitHandlerOtherThan(reinterpret_cast<void*>(SecondHandler));
  RaiseAndExpect(1, 1);
  sigaction(SIGUSR2, &found_by_second, nullptr);
  RaiseAndExpect(1, 0);
}

SCENARIO(runs_until_killed) {
  Decode();
  std::fclose(std::fopen("ready", "w"));
  for (;; SleepMs(10)) Decode();
}

// Argument: "waits" in a sync, or "goes on" with no scope open.
SCENARIO(endless_kernel) {
  Decode();
  FlushUntilDone();
  if (Argument(0) == "waits") {
    GPUSCOPE("stuck");
    Spin(kHourNs);
    Check(cudaDeviceSynchronize());
  }
  Spin(kHourNs);
  for (;;) pause();
}

// Its scopes are open by design, and its only launch that never runs is a captured one.
SCENARIO(long_healthy_life) {
  cudaStream_t stream = NewStream();
  CaptureGraph(stream, [&] { Spin(kHourNs, stream); });
  GPUSCOPE("main");
  for (int connection = 0; connection < 3; ++connection) {
    GPUSCOPE("connection");
    for (int i = 0; i < 140; ++i, SleepMs(20)) Decode();
  }
}

// Argument: what the worker does for 4 s, while a client waits for its answer.
SCENARIO(long_request) {
  constexpr int kTokens = 200;
  constexpr uint64_t kTokenNs = 20'000'000;
  Decode();
  const gpuscope::Range request("request");
  GPUSCOPE("await_answer");
  std::thread([] {
    GPUSCOPE("worker");
    if (Argument(0) == "idles") {
      GPUSCOPE("wait_for_work");
      SleepMs(4000);
      return;
    }
    for (int token = 0; token < kTokens; ++token) {
      if (Argument(0) == "steps") GPUSCOPE("step");
      Spin(kTokenNs);
      if (Argument(0) != "queues it all") Check(cudaDeviceSynchronize());
    }
    Check(cudaDeviceSynchronize());
  }).join();
}

// Prints the worker's id. It serves one long request for 3 s, and then stops outside any scope.
SCENARIO(worker_deadlocks) {
  std::deque<gpuscope::Range> requests;
  requests.emplace_back("request");
  gpuscope::Mark("first");
  std::atomic<bool> stopped{false};
  std::thread([&stopped] {
    std::printf("%d\n", gettid());
    for (int i = 0; i < 150; ++i, SleepMs(20)) Decode();
    stopped = true;
    for (;;) pause();
  }).detach();
  while (!stopped) SleepMs(10);
  for (int i = 0; i < 70; ++i, SleepMs(100)) {
    requests.emplace_back("request");
    GPUSCOPE("tokenize");
  }
}

SCENARIO(overflows_the_ring) {
  RecordNamed("name ", 200'000);
  gpuscope::Mark("last");
  gpuscope::Snapshot();
  FlushUntilDone();
}

// Argument: how many calls.
SCENARIO(storm) {
  RecordNamed("name ", 10'000);
  for (int64_t i = 0; i < NumberArgument(0); ++i) {
    gpuscope::Snapshot("storm");
    if (i % 50 == 49) FlushUntilDone();
  }
}

SCENARIO(snapshot_on_stalled_disk) {
  gpuscope::Mark("before");
  SetDisk(Disk::kStalled);
  gpuscope::Snapshot("first");
  AwaitDiskFault();
  // In all, three times what the threads' blocks hold.
  for (int round = 0; round < 200; ++round, SleepMs(20)) {
    for (int i = 0; i < 500; ++i) {
      GPUSCOPE("during");
    }
  }
  gpuscope::Snapshot("second");
  SetDisk(Disk::kSound);
  FlushUntilDone();
}

SCENARIO(forks) {
  gpuscope::Mark("parent");
  gpuscope::Snapshot("parent");
  const pid_t child = fork();
  if (child == 0) {
    gpuscope::Mark("child");
    std::raise(SIGUSR2);
    return;
  }
  int status = -1;
  Require(waitpid(child, &status, 0) == child && status == 0, "the child ends well");
}

SCENARIO(main_thread_leaves) {
  std::thread([] {
    SleepMs(600);
    gpuscope::Snapshot("last thread");
  }).detach();
  pthread_exit(nullptr);
}

// Argument: how many records. Prints what resident memory has grown by after each tenth of them,
// and then at its peak, in KiB.
SCENARIO(soak) {
  constexpr int kThreads = 4;
  constexpr int kStepsEach = 500;
  constexpr int64_t kRecordsInRound = int64_t{kThreads} * kStepsEach * 10;
  const int64_t rounds_in_tenth = NumberArgument(0) / kRecordsInRound / 10;
  Decode();
  const int64_t before_kib = ProcessStatus("VmRSS");
  std::atomic<uint64_t> requests{0};
  const auto serve = [&] {
    for (int i = 0; i < kStepsEach; ++i) {
      const uint64_t id = ++requests;
      const gpuscope::Scope request("request " + std::to_string(id), "id", id);
      for (int layer = 0; layer < 9; ++layer) {
        GPUSCOPE("layer");
      }
      if (i % 50 != 0) continue;
      gpuscope::TrackAlloc("cache", &request, id);
      gpuscope::Snapshot("storm");
      gpuscope::TrackFree("cache", &request);
    }
  };
  for (int64_t round = 1; round <= 10 * rounds_in_tenth; ++round) {
    std::vector<std::thread> threads(kThreads);
    for (std::thread& thread : threads) thread = std::thread(serve);
    for (std::thread& thread : threads) thread.join();
    Decode();
    FlushUntilDone();  // keeps pace with the flusher, so that every record passes through the ring
    if (round % rounds_in_tenth == 0) std::printf("%ld\n", ProcessStatus("VmRSS") - before_kib);
  }
  std::printf("%ld\n", ProcessStatus("VmHWM") - before_kib);
}
