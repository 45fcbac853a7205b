// Programs that die while the flight recorder runs.
#include <fcntl.h>
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <random>
#include <string>
#include <thread>

#include "programs/cuda_work.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

constexpr uint64_t kEndlessNs = 600'000'000'000;

void Die(const std::string& how) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (how == "exit") return;
  if (how == "_exit") _exit(3);
  const int signal = std::stoi(how);
  std::signal(signal, SIG_DFL);  // a sanitizer handles some
  kill(getpid(), signal);
  for (;;) pause();
}

void LaunchNamed(const std::string& name, uint64_t duration_ns, cudaStream_t stream) {
  void* arguments[] = {&duration_ns};
  Check(cuLaunchKernel(KernelNamed(name), 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
}

}  // namespace

// Argument: a signal's number, "_exit" or "exit". Half of the steps have reached the ring.
SCENARIO(dies_in_a_step) {
  GPUSCOPE("serve");
  gpuscope::Range early("early request");
  for (int i = 0; i < 1000; ++i) {
    GPUSCOPE("step", "number", i);
    if (i == 500) FlushUntilDone();
  }
  static std::atomic<bool> is_waiting{false};
  std::thread([&] {
    pthread_setname_np(pthread_self(), "tokenizer");
    early.End();
    nvtxRangePushA("waiting for input");
    for (is_waiting = true;;) SleepMs(1000);
  }).detach();
  while (!is_waiting) SleepMs(1);
  GPUSCOPE("a name that no checkpoint has seen");
  GPUSCOPE("last step", "prompt", std::string(10'000, 'p'));
  gpuscope::TrackAlloc("cache", &early, 4096);
  Die(Argument(0));
}

// Argument: how many milliseconds the endless kernel runs before the death.
SCENARIO(dies_with_work_in_flight) {
  static cudaStream_t stream = NewStream();
  cudaStream_t other = NewStream();
  for (int i = 0; i < 20; ++i) {
    GPUSCOPE("step");
    if (i == 10) FlushUntilDone();
    LaunchNamed("spin_healthy", 1000, stream);
    Spin(1000, stream);
    Check(cudaStreamSynchronize(stream));
  }
  CaptureGraph(other, [&] { LaunchNamed("spin_only_captured", 1000, other); });
  {
    GPUSCOPE("attention");
    LaunchNamed("spin_stuck", kEndlessNs, stream);
  }
  Spin(1000, stream);
  LaunchNamed("spin_on_other_stream", 1000, other);
  Check(cudaStreamSynchronize(other));
  static std::atomic<bool> is_waiting{false};
  std::thread([] {
    GPUSCOPE("sample");
    is_waiting = true;
    Check(cudaStreamSynchronize(stream));
  }).detach();
  while (!is_waiting) SleepMs(1);
  SleepMs(NumberArgument(0));
  Die("9");
}

// Argument: what it does just after CUPTI has handed over all that it held.
SCENARIO(dies_after_a_flush) {
  Spin(1000);
  Check(cudaDeviceSynchronize());
  CUfunction kernel = KernelNamed("spin_last");
  for (int i = 0; i < 2; ++i) FlushUntilDone();
  uint64_t duration_ns = kEndlessNs;
  void* arguments[] = {&duration_ns};
  const auto launch = [&](unsigned blocks) {
    return cuLaunchKernel(kernel, blocks, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
  };
  if (Argument(0) == "allocates") {
    void* memory = nullptr;
    Check(cudaMalloc(&memory, 4096));
  } else if (Argument(0) == "fails_to_launch") {
    Require(launch(0) != CUDA_SUCCESS, "the launch fails");
  } else {
    std::thread([&] {
      Check(cudaSetDevice(0));
      Check(launch(1));
    }).detach();
    SleepMs(1200);
  }
  Die("9");
}

// Argument: a seed. Two threads flood until a third kills the process. The file "counts" says, for
// each of the two, how many scopes it had begun.
SCENARIO(killed_at_a_random_moment) {
  const int fd = open("counts", O_RDWR | O_CREAT, 0600);
  Require(ftruncate(fd, 2 * sizeof(uint64_t)) == 0, "the file is made");
  auto* const counts = static_cast<std::atomic<uint64_t>*>(
      mmap(nullptr, 2 * sizeof(uint64_t), PROT_WRITE, MAP_SHARED, fd, 0));
  std::mt19937 random(static_cast<uint32_t>(NumberArgument(0)));
  const uint64_t last = 20'000 + random() % 100'000;
  for (int thread = 0; thread < 2; ++thread) {
    std::thread([count = &counts[thread], last, text = std::string(thread == 0 ? 3 : 1500, 'x')] {
      for (uint64_t i = 1; i < 2 * last; ++i) {
        GPUSCOPE("step", "text", text);
        *count = i;
        if (i % 1000 == 0) SleepMs(1);
      }
    }).detach();
  }
  while (counts[0] < last) SleepMs(1);
  Die("9");
}

// Dies long after its first scope and its one allocation.
SCENARIO(dies_after_the_window) {
  { GPUSCOPE("long ago"); }
  static char memory;
  gpuscope::TrackAlloc("weights", &memory, 1 << 20);
  gpuscope::Snapshot("earlier");
  for (int i = 0; i < 15; ++i) {
    GPUSCOPE("step");
    FlushUntilDone();
    SleepMs(50);
  }
  GPUSCOPE("last");
  Die("9");
}

// Argument: "fork" or "raw", for a fork that runs no handlers. Parent and child record and die.
SCENARIO(forks_and_dies) {
  { GPUSCOPE("before"); }
  const auto child =
      Argument(0) == "raw" ? static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) : fork();
  if (child == 0) {
    for (int i = 0; i < 1000; ++i) GPUSCOPE("in the child");
    _exit(0);
  }
  int status = 1;
  Require(waitpid(child, &status, 0) == child && status == 0, "the child survives");
  GPUSCOPE("in the parent");
  Die("9");
}

// Makes the file "ready" once it has recorded, and waits to be killed.
SCENARIO(waits_to_be_killed) {
  GPUSCOPE("serve");
  close(open("ready", O_CREAT | O_WRONLY, 0600));
  for (;;) pause();
}

// Argument: how many snapshots, each of about 50 KB.
SCENARIO(many_large_snapshots) {
  std::mt19937_64 random(1);
  for (int64_t snapshot = 0; snapshot < NumberArgument(0); ++snapshot) {
    for (int i = 0; i < 3000; ++i) gpuscope::Mark("noise", "value", random());
    gpuscope::Snapshot(std::to_string(snapshot));
    FlushUntilDone();
    SleepMs(25);
  }
}
