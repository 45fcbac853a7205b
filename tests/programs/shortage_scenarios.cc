// Hosts whose allocations fail.
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string_view>

#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

using Clock = std::chrono::steady_clock;

std::atomic<int64_t> allocations_until_failure{-1};
std::atomic<Clock::time_point> shortage_end{Clock::time_point()};
std::atomic<bool> host_thread_failed{false};
std::atomic<bool> starves_library{false};
std::atomic<bool> library_has_starved{false};

bool OnLibraryThread() {
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  return std::string_view(name).substr(0, 9) == "gpuscope-";
}

// The shortage outlasts any retry that is made at once.
[[maybe_unused]] bool Fails() {
  if (starves_library && OnLibraryThread()) return library_has_starved = true;
  if (allocations_until_failure >= 0 && allocations_until_failure-- == 0) {
    shortage_end = Clock::now() + std::chrono::milliseconds(3);
  }
  if (Clock::now() >= shortage_end.load()) return false;
  if (!OnLibraryThread()) host_thread_failed = true;
  errno = ENOMEM;
  return true;
}

// How a run with a failed allocation ends.
enum Ending { kLibraryThreadFailed = 10, kHostThreadFailed, kNothingFailed, kFlushFailed };

// Records seven events, and allocates nothing itself.
[[noreturn]] void RunShortHost(int64_t failing_position) {
  allocations_until_failure = failing_position;
  {
    GPUSCOPE("step", "request", "a text that is too long to be stored in place");
    const gpuscope::Range range("request");
    nvtxRangePushA("push");
    gpuscope::Counter("queue", 1);
    gpuscope::TrackAlloc("pool", &failing_position, 8);
    nvtxRangePop();
    gpuscope::Mark("mark");
  }
  { GPUSCOPE("last"); }
  gpuscope::Snapshot("end");
  const auto flush = [] {
    if (gpuscope::Flush()) return true;
    return gpuscope::Flush();  // the first may have met the shortage
  };
  const bool flushed = flush();
  gpuscope::Stop();
  const bool finished = flush();
  const bool any_failed = allocations_until_failure.exchange(-1) < 0;
  shortage_end = Clock::time_point();
  std::exit(host_thread_failed      ? kHostThreadFailed
            : !flushed || !finished ? kFlushFailed
            : any_failed            ? kLibraryThreadFailed
                                    : kNothingFailed);
}

}  // namespace

// A sanitizer has its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* memory, size_t bytes);
void* malloc(size_t bytes) { return Fails() ? nullptr : __libc_malloc(bytes); }
void* calloc(size_t count, size_t bytes) { return Fails() ? nullptr : __libc_calloc(count, bytes); }
void* realloc(void* memory, size_t bytes) {
  return Fails() ? nullptr : __libc_realloc(memory, bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

// Forks a host for each position of the failing allocation, until one has no allocation left to
// fail. Prints the pid of each in which only the library's threads saw the failure.
SCENARIO(each_allocation_fails) {
  constexpr size_t kAtOnce = 6;
  nvtxRangePop();  // makes NVTX load its receiver, which is not the library's allocation
  std::map<pid_t, int64_t> positions;
  bool is_past_the_end = false;
  for (int64_t next = 0; !is_past_the_end || !positions.empty();) {
    if (!is_past_the_end && positions.size() < kAtOnce) {
      std::fflush(stdout);
      const pid_t child = fork();
      if (child == 0) RunShortHost(next);
      positions[child] = next++;
      continue;
    }
    int status = 0;
    const pid_t child = wait(&status);
    const int ending = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (ending < kLibraryThreadFailed || ending > kNothingFailed) {
      std::fprintf(stderr, "position %ld: status %#x\n", positions[child], status);
      Require(false, "the host survives, and Flush succeeds");
    }
    if (ending == kLibraryThreadFailed) std::printf("%d\n", child);
    is_past_the_end |= ending == kNothingFailed;
    positions.erase(child);
  }
}

// Argument: how many scopes come while the library gets no memory. 1,000 come before, and after.
SCENARIO(long_shortage) {
  for (int i = 0; i < 1000; ++i) GPUSCOPE("before");
  FlushUntilDone();
  for (starves_library = true; !library_has_starved;) SleepMs(1);
  for (int64_t i = NumberArgument(0); i > 0; --i) GPUSCOPE("during");
  SleepMs(50);
  starves_library = false;
  FlushUntilDone();
  for (int i = 0; i < 1000; ++i) GPUSCOPE("after");
}
