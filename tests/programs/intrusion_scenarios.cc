// Hosts that would notice if the library used the loader, a descriptor or a signal of theirs.
#include <dlfcn.h>
#include <fcntl.h>
#include <gpuscope/gpuscope.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <string_view>
#include <thread>

#include "programs/cuda_work.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

std::atomic<int> loads_by_library_threads{0};

ptrdiff_t CountDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

}  // namespace

// A sanitizer has its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
extern "C" void* dlopen(const char* file, int flags) {
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  if (std::string_view(name).substr(0, 9) == "gpuscope-") ++loads_by_library_threads;
  static auto* const real = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  return real(file, flags);
}
#endif

// Another thread holds the loader's lock while this one takes new stacks and known ones.
SCENARIO(loader_is_locked) {
  SleepMs(100);
  Check(cudaFree(nullptr));
  static std::atomic<int> phase{0};
  std::thread holder([] {
    dl_iterate_phdr(
        [](dl_phdr_info*, size_t, void*) {
          for (phase = 1; phase == 1;) SleepMs(1);
          return 1;
        },
        nullptr);
  });
  while (phase == 0) SleepMs(1);
  alarm(120);
  for (int i = 0; i < 3; ++i) {
    gpuscope::TrackAlloc("pool", &phase + i, 64);
    Spin(1000);
    Check(cudaDeviceSynchronize());
  }
  FlushUntilDone();
  phase = 2;
  holder.join();
  SleepMs(300);
  Require(loads_by_library_threads == 0, "no thread of the library uses the loader");
}

// Argument: a library that another thread keeps loading. A worker that used the loader could abort.
SCENARIO(forks_during_dlopen) {
  std::atomic<bool> done{false};
  std::thread loader([&] {
    while (!done) dlclose(dlopen(Argument(0).c_str(), RTLD_NOW));
  });
  for (int worker = 0; worker < 40; ++worker) {
    const pid_t child = fork();
    if (child == 0) {
      { GPUSCOPE("load_batch"); }
      SleepMs(20);
      FlushUntilDone();
      _exit(loads_by_library_threads == 0 ? 0 : 1);
    }
    int status = 1;
    Require(waitpid(child, &status, 0) == child && status == 0, "the worker survives");
  }
  done = true;
  loader.join();
}

// With the library's files open, it does what a daemon does.
SCENARIO(owns_every_descriptor) {
  const auto record = [] {
    { GPUSCOPE("step"); }
    gpuscope::Snapshot("now");
    FlushUntilDone();
  };
  closefrom(3);
  const ptrdiff_t before = CountDescriptors();
  record();
  while (gpuscope::Stats().state != gpuscope::LiveStats::State::kReady) SleepMs(10);
  while (!std::filesystem::exists("metrics.prom")) SleepMs(10);
  Require(CountDescriptors() == before, "the host has no new descriptor");
  close(0);
  record();
  Require(open("host.log", O_RDWR | O_CREAT, 0600) == 0, "open gives the lowest number");
  record();
  Require(lseek(0, 0, SEEK_END) == 0, "the host's file stays open and empty");
}

SCENARIO(ignores_the_trigger_signal) {
  GPUSCOPE("main");
  std::signal(SIGHUP, SIG_IGN);
  FlushUntilDone();
  Require(std::system("kill -HUP $$") == 0, "a child inherits that the signal is ignored");
}
