// The threads that the library adds to its host.
#pragma once

#include <functional>

#include "absl/status/status.h"

namespace gpuscope::runtime {

// Starts a detached thread that never takes one of the host's signals.
absl::Status StartThread(const char* name, std::function<void()> work);

// Whether the calling thread came from StartThread.
bool OnOwnThread();

// Large blocks that the library's threads free leave resident memory at once. A thread that has
// memory to spare can turn that off, which saves a page fault for each page that it uses again.
void KeepFreedPages(bool keeps);
bool DropsFreedPages();

// Whether the calling thread is known to be the process's only one.
bool IsOnlyThread();

// Whether the main thread has called pthread_exit, and every thread that still runs came from
// StartThread. Without the library's threads, such a process would have ended.
bool OnlyOwnThreadsRemain();

// For a forked child, which inherits none of the library's threads.
void ForgetOwnThreadsAfterFork();

}  // namespace gpuscope::runtime
