#include "runtime/os/own_threads.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include <atomic>
#include <cerrno>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/host_guards.h"

namespace gpuscope::runtime {
namespace {

// Each thread counts itself, so the difference never exceeds the number that are really running.
std::atomic<uint64_t> threads_begun{0};
std::atomic<uint64_t> threads_ended{0};
__thread bool is_own_thread __attribute__((tls_model("initial-exec"))) = false;
__thread bool keeps_freed_pages __attribute__((tls_model("initial-exec"))) = false;

// 0 if unknown. A folder has a link for each subfolder and two more, so no file need be opened.
uint64_t CountThreads() {
  struct stat tasks {};
  return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 2 ? tasks.st_nlink - 2 : 0;
}

// /proc/self describes the main thread, which gives up the program's file as it ends.
bool MainThreadHasEnded() {
  char target = 0;
  return readlink("/proc/self/exe", &target, 1) < 0 && errno == ENOENT;
}

}  // namespace

bool OnOwnThread() { return is_own_thread; }

void KeepFreedPages(bool keeps) { keeps_freed_pages = keeps; }
bool DropsFreedPages() { return is_own_thread && !keeps_freed_pages; }

bool IsOnlyThread() {
#if __has_include(<sys/single_threaded.h>)
  if (__libc_single_threaded != 0) return true;  // it stays 0 once any thread has been started
#endif
  return CountThreads() == 1;
}

void ForgetOwnThreadsAfterFork() { threads_begun = threads_ended.load(); }

bool OnlyOwnThreadsRemain() {
  if (!MainThreadHasEnded()) return false;
  const uint64_t begun = threads_begun;
  const uint64_t threads = CountThreads();
  return threads == begun - threads_ended + 1;
}

absl::Status StartThread(const char* name, std::function<void()> work) {
  const base::BlockSignals inherited_by_the_thread;
  try {
    std::thread([name, work = std::move(work)] {
      is_own_thread = true;
      pthread_setname_np(pthread_self(), name);
      ++threads_begun;
      base::RunCatchingExceptions(work);
      ++threads_ended;
      // The second call frees this thread's dlerror buffer. The C library would free it only after
      // a host's leak checker has stopped scanning the thread, which would look like a leak.
      dlerror();
      dlerror();
    }).detach();
  } catch (const std::system_error& error) {
    return absl::UnavailableError(absl::StrCat("cannot start a thread: ", error.what()));
  }
  return absl::OkStatus();
}

}  // namespace gpuscope::runtime
