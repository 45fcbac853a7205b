// Watches what the scope path does, from outside the library.
#include <dlfcn.h>
#include <gpuscope/gpuscope.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdio>
#include <string>
#include <thread>

#include "programs/scenario.h"

namespace {

thread_local int allocations = 0;
thread_local int locks = 0;

// Any system call by this thread then kills the process, except for reading the time, which is one
// only on machines with no usable cycle counter, and ending the thread.
void ForbidSystemCalls() {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 2, 0),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{std::size(rules), rules};
  Require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
          "seccomp is available");
}

}  // namespace

// Sanitizers replace these functions themselves.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
extern "C" void* __libc_malloc(size_t bytes);  // NOLINT(bugprone-reserved-identifier): glibc's

extern "C" void* malloc(size_t bytes) {
  ++allocations;
  return __libc_malloc(bytes);
}

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static std::atomic<int (*)(pthread_mutex_t*)> real{nullptr};
  if (real == nullptr)
    real = reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, __func__));
  ++locks;
  return real.load()(mutex);
}
#endif

// Goes through many blocks, new call sites and a long name.
SCENARIO(watched_scope_path) {
  static std::atomic<int> seen_allocations{-1};
  static std::atomic<int> seen_locks{-1};
  std::thread([] {
    const std::string long_name(10'000, 'n');
    nvtxMarkA("takes the first block");
    Require(allocations > 0, "allocations are being counted");
    ForbidSystemCalls();
    allocations = locks = 0;
    for (int i = 0; i < 2000; ++i) {
      GPUSCOPE("plain");
      GPUSCOPE("arguments", "i", i, "text", "abc");
      const gpuscope::Scope scope(i % 100 == 0 ? long_name.c_str() : "short");
      const gpuscope::Range range("range");
      gpuscope::Counter("counter", i);
      nvtxRangePushA("nvtx");
      nvtxRangePop();
    }
    seen_allocations = allocations;
    seen_locks = locks;
    syscall(SYS_exit, 0);
  }).detach();
  while (seen_locks < 0) SleepMs(1);
  std::printf("%d allocations, %d locks\n", seen_allocations.load(), seen_locks.load());
}
