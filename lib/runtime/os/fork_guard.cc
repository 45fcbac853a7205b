#include "runtime/os/fork_guard.h"

#include <pthread.h>

#include <atomic>

#include "core/base/clock.h"
#include "core/base/host_guards.h"

namespace gpuscope::runtime {
namespace {

// Only a deadlock outlasts all these waits. Many short ones are used in place of one deadline, so
// that a process or machine that was paused does not wake to find the time used up.
constexpr int kPatienceTurns = 100;
constexpr int64_t kTurnNs = 100 * base::kMillisecondNs;

// A fork and a guard each raise their own count before they read the other's, so at least one of
// them sees the other.
std::atomic<int> forks_under_way{0};
std::atomic<int> guarded_threads{0};
__thread int depth __attribute__((tls_model("initial-exec"))) = 0;

template <class Condition>
bool WaitPatiently(Condition done) {
  const base::KeepErrno keep_errno;
  for (int turn = 0; turn < kPatienceTurns; ++turn) {
    if (base::WaitUntil(kTurnNs, done)) return true;
  }
  return false;
}

bool TryEnter() {
  if (forks_under_way != 0) return false;
  ++guarded_threads;
  if (forks_under_way == 0) return true;
  --guarded_threads;
  return false;
}

int OwnShare() { return depth > 0 ? 1 : 0; }

}  // namespace

void InstallForkGuards() {
  pthread_atfork(
      [] {
        ++forks_under_way;
        base::RunCatchingExceptions(
            [] { WaitPatiently([] { return guarded_threads == OwnShare(); }); });
      },
      [] { --forks_under_way; },
      [] {
        forks_under_way = 0;
        guarded_threads = OwnShare();
      });
}

ForkGuard::ForkGuard() {
  if (depth++ > 0) return;
  if (!WaitPatiently(TryEnter)) ++guarded_threads;
}

ForkGuard::~ForkGuard() {
  if (--depth == 0) --guarded_threads;
}

TryForkGuard::TryForkGuard() : held_(depth > 0 || TryEnter()) {
  if (held_) ++depth;
}

TryForkGuard::~TryForkGuard() {
  if (held_ && --depth == 0) --guarded_threads;
}

}  // namespace gpuscope::runtime
