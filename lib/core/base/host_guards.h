// Guards that keep the library from disturbing a host thread's errno, signals or exceptions.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <exception>

#include "core/base/notice.h"

namespace gpuscope::base {

// Restores errno at the end of a block.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

// Blocks every signal on this thread for the length of a block.
class BlockSignals {
 public:
  BlockSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved_);
  }
  BlockSignals(const BlockSignals&) = delete;
  BlockSignals& operator=(const BlockSignals&) = delete;
  ~BlockSignals() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_{};
};

// Runs `work` on a host thread, leaving errno as it was and letting no exception out. Thread
// cancellation is put off until `work` is done.
template <class Work>
void RunCatchingExceptions(const Work& work) noexcept {
  const KeepErrno keep_errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  try {
    work();
  } catch (const std::exception& error) {
    NoticeException(error);
  }
  pthread_setcancelstate(cancel_state, nullptr);
}

}  // namespace gpuscope::base
