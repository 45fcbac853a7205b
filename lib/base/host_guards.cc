#include "base/host_guards.h"

#include <dlfcn.h>

#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gpuscope::base {

absl::Status StartThread(const char* name, std::function<void()> work) {
  const BlockSignals inherited_by_the_thread;
  try {
    std::thread([name, work = std::move(work)] {
      pthread_setname_np(pthread_self(), name);
      Shielded(work);
      // The second call frees this thread's loader error. Left to the C library, that would come
      // after a host's leak checker has stopped scanning the thread.
      dlerror();
      dlerror();
    }).detach();
  } catch (const std::system_error& error) {
    return absl::UnavailableError(absl::StrCat("cannot start a thread: ", error.what()));
  }
  return absl::OkStatus();
}

}  // namespace gpuscope::base
