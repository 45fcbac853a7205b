// The threads that the library adds to its host.
#pragma once

#include <functional>

#include "absl/status/status.h"

namespace gpuscope::runtime {

// Starts a detached thread that never takes one of the host's signals.
absl::Status StartThread(const char* name, std::function<void()> work);

// Whether the main thread has called pthread_exit, and all that still run came from StartThread.
// Such a process would have ended without the library.
bool OnlyOwnThreadsRemain();

// For a forked child, which has none of them.
void ForgetOwnThreadsAfterFork();

}  // namespace gpuscope::runtime
