#include "runtime/os/worker_thread.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/base/clock.h"
#include "runtime/os/own_threads.h"

namespace gpuscope::runtime {

absl::Status WorkerThread::Start(const char* name, std::function<void()> body) {
  running_ = true;
  absl::Status status = StartThread(name, [this, body = std::move(body)] {
    const absl::Cleanup release_waiters = [&] { MarkStopped(); };
    body();
  });
  started_ = status.ok();
  if (!status.ok()) MarkStopped();
  return status;
}

uint32_t WorkerThread::RequestRound() {
  const uint32_t request = ++requested_;
  syscall(SYS_futex, &requested_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  return request;
}

bool WorkerThread::RunRoundAndWait(int64_t timeout_ns) {
  const uint32_t request = RequestRound();
  const auto answered = [&] { return static_cast<int32_t>(ended_ - request) >= 0; };
  base::WaitUntil(timeout_ns, [&] { return answered() || !running_; });
  return answered();
}

bool WorkerThread::Stop(int64_t timeout_ns) {
  stop_requested_ = true;
  RequestRound();
  return base::WaitUntil(timeout_ns, [&] { return !running_; });
}

bool WorkerThread::NextRound(int64_t pause_ns) {
  EndRound();
  if (pause_ns > 0) {
    // Returns at once if a request has come since the last round began.
    const timespec pause{pause_ns / base::kSecondNs, pause_ns % base::kSecondNs};
    syscall(SYS_futex, &requested_, FUTEX_WAIT_PRIVATE, begun_, &pause, nullptr, 0);
  }
  // In this order, a round that answers the request of Stop also sees its flag.
  begun_ = requested_;
  return !stop_requested_;
}

}  // namespace gpuscope::runtime
