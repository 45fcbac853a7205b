#include "runtime/os/ending_signal.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "core/base/host_guards.h"

namespace gpuscope::runtime {
namespace {

constexpr time_t kMaxSignalDelaySeconds = 3;

std::atomic<bool (*)()> recording_test{nullptr};
std::atomic<int> ending_signal{0};
std::atomic<pid_t> ending_pid{0};  // a child that is forked meanwhile is not to end

// Raw calls, which are safe in a handler.
bool SendAgainLater(int signal) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = signal;
  const itimerspec delay{{}, {kMaxSignalDelaySeconds, 0}};
  int timer = 0;
  return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
         syscall(SYS_timer_settime, timer, 0, &delay, nullptr) == 0;
}

void OnEndingSignal(int signal) {
  const base::KeepErrno keep_errno;
  struct sigaction action {};
  // A later handler of the host's may call this one, and then decides for itself.
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != OnEndingSignal) return;
  action.sa_handler = SIG_DFL;
  sigaction(signal, &action, nullptr);
  if (!recording_test.load()() || !SendAgainLater(signal)) {
    kill(getpid(), signal);
    return;
  }
  ending_pid = getpid();
  ending_signal = signal;
}

}  // namespace

void PutOffEndingSignal(int signal, bool (*is_recording)()) {
  struct sigaction action {};
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  recording_test = is_recording;
  action.sa_handler = OnEndingSignal;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  sigaction(signal, &action, nullptr);
}

bool EndingSignalHasCome() { return ending_signal != 0 && ending_pid == getpid(); }

void DeliverEndingSignal() { kill(getpid(), ending_signal); }

}  // namespace gpuscope::runtime
