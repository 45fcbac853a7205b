#include "runtime/os/fork_guard.h"

#include <pthread.h>

#include <atomic>

#include "core/base/clock.h"
#include "core/base/host_guards.h"

namespace gpuscope::runtime {
namespace {

// Only a deadlock outlasts all these waits. Many short ones are used in place of one deadline, so
// that a process or machine that was paused does not wake to find the time used up.
constexpr int kMaxWaits = 100;
constexpr int64_t kWaitNs = 100 * base::kMillisecondNs;

// A fork and a guard each raise their own count before they read the other's, so at least one of
// them sees the other.
std::atomic<int> forks_under_way{0};
std::atomic<int> guarded_threads{0};
__thread int depth __attribute__((tls_model("initial-exec"))) = 0;

bool TryEnter() {
  if (forks_under_way != 0) return false;
  ++guarded_threads;
  if (forks_under_way == 0) return true;
  --guarded_threads;
  return false;
}

int OwnGuardCount() { return depth > 0 ? 1 : 0; }

void WaitForGuards() {
  for (int attempt = 0; attempt < kMaxWaits; ++attempt) {
    if (base::WaitUntil(kWaitNs, [] { return guarded_threads == OwnGuardCount(); })) return;
  }
}

}  // namespace

void InstallForkGuards() {
  pthread_atfork(
      [] {
        ++forks_under_way;
        base::RunCatchingExceptions(WaitForGuards);
      },
      [] { --forks_under_way; },
      [] {
        forks_under_way = 0;
        guarded_threads = OwnGuardCount();
      });
}

ForkGuard::ForkGuard() : held_(depth > 0 || TryEnter()) {
  if (held_) ++depth;
}

ForkGuard::~ForkGuard() {
  if (held_ && --depth == 0) --guarded_threads;
}

}  // namespace gpuscope::runtime
