#include "runtime/os/own_threads.h"

#include <dlfcn.h>

#include <atomic>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "core/base/host_guards.h"

namespace gpuscope::runtime {
namespace {

// Each thread counts itself, so the difference never exceeds the number that are really running.
std::atomic<uint64_t> threads_begun{0};
std::atomic<uint64_t> threads_ended{0};

}  // namespace

void ForgetOwnThreadsAfterFork() { threads_begun = threads_ended.load(); }

bool OnlyOwnThreadsRemain() {
  constexpr size_t kStateField = 0;  // counted from after the program's name
  constexpr size_t kThreadCountField = 17;
  const uint64_t begun = threads_begun;
  const std::string stat = base::ReadSmallFile("/proc/self/stat");
  const uint64_t running = begun - threads_ended;
  const std::vector<std::string> fields =
      absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
  return fields.size() > kThreadCountField && fields[kStateField] == "Z" &&
         fields[kThreadCountField] == absl::StrCat(running + 1);
}

absl::Status StartThread(const char* name, std::function<void()> work) {
  const base::BlockSignals inherited_by_the_thread;
  try {
    std::thread([name, work = std::move(work)] {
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
