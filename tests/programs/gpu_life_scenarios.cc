// How CUDA programs start and stop captures, and how they end.
#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "programs/cuda_work.h"
#include "programs/faulty_system.h"
#include "programs/scenario.h"

// Argument: how. One kernel has finished, and one is still running on each of two devices.
SCENARIO(ending) {
  const std::string how = Argument(0);
  GPUSCOPE("main");
  Spin(1000);
  Check(cudaDeviceSynchronize());
  if (how != "return" && how != "exit" && how != "exit in handler") AwaitWrites(4);
  for (const int device : {0, 1}) {
    Check(cudaSetDevice(device));
    Spin(200'000'000);
  }
  if (how == "exit") std::thread([] { std::exit(3); }).join();
  if (how == "_exit") _exit(4);
  if (how == "abort") std::abort();
  if (how == "exit in handler")
    std::signal(SIGTERM, [](int) { std::exit(5); });  // NOLINT(bugprone-signal-handler): hosts do
  if (how == "return") return;
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(how == "SIGSEGV" ? SIGSEGV : how == "SIGKILL" ? SIGKILL : SIGTERM);
}

SCENARIO(kernel_never_ends) {
  Spin(1000);
  Check(cudaDeviceSynchronize());
  Spin(3'600'000'000'000, NewStream());
  gpuscope::Stop();
  std::puts("stopped");
}

// The disk comes back only after the launches and the stop have returned.
SCENARIO(launch_on_stalled_disk) {
  GPUSCOPE("main");
  SetDisk(Disk::kStalled);
  AwaitDiskFault();
  for (int i = 0; i < 30'000; ++i) Spin(100);
  Check(cudaDeviceSynchronize());
  gpuscope::Stop();
  SetDisk(Disk::kSound);
}

// Prints what the library must not change.
SCENARIO(host_state) {
  std::signal(SIGUSR1, [](int) {});
  std::setlocale(LC_ALL, "C.UTF-8");
  const auto check_errno = [](auto call) {
    errno = EDOM;
    call();
    std::printf("errno %d\n", errno);
  };
  check_errno([] { GPUSCOPE("first on this thread"); });
  check_errno([] { nvtxDomainCreateA("domain"); });
  Spin(1000);
  check_errno(gpuscope::Stop);
  check_errno(gpuscope::Start);
  check_errno(gpuscope::Flush);
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    std::printf("%d: %d %d\n", signal, action.sa_handler == SIG_DFL, sigismember(&mask, signal));
  }
  std::printf("%s %d\n", std::setlocale(LC_ALL, nullptr), dlerror() == nullptr);
}

SCENARIO(profiler_window) {
  Spin(1000);
  Check(cudaDeviceSynchronize());
  Check(cudaProfilerStart());
  Spin(2000);
  Check(cudaProfilerStop());
  Check(cudaDeviceSynchronize());
  Spin(4000);
}

// Argument: how many captures. Capture i launches five kernels of 1000 + i ns and does not wait for
// them.
SCENARIO(many_captures) {
  Check(cudaFree(nullptr));
  for (int64_t i = 0; i < NumberArgument(0); ++i) {
    gpuscope::Start();
    for (int kernel = 0; kernel < 5; ++kernel) Spin(1000 + i);
    gpuscope::Stop();
  }
}
