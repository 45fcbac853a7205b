#pragma once

namespace gpuscope::base {

// Whether the main thread has called pthread_exit, and all that still run came from StartThread.
// Such a process would have ended without the library.
bool OnlyOwnThreadsRemain();

// For a forked child, which has none of them.
void ForgetOwnThreadsAfterFork();

}  // namespace gpuscope::base
