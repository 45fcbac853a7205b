// Starts one of the library's threads, the worker, and lets any thread ask it for a round of work
// or to finish, and wait for that.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "core/base/clock.h"
#include "runtime/os/own_threads.h"

namespace gpuscope::runtime {

// It takes no lock, so a host that calls exit from a signal handler cannot deadlock on it.
class WorkerThread {
 public:
  using Ticket = uint32_t;

  // Call once. The mailbox is open until `work` returns or throws.
  absl::Status StartWorker(const char* name, std::function<void()> work) {
    open_ = true;
    absl::Status status = StartThread(name, [this, work = std::move(work)] {
      const absl::Cleanup release_waiters = [&] { Close(); };
      work();
    });
    if (!status.ok()) Close();
    return status;
  }

  Ticket Ask() {
    const Ticket ticket = ++asked_;
    syscall(SYS_futex, &asked_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
    return ticket;
  }

  // Whether a round that began after this call ended in time.
  bool AskAndWait(int64_t timeout_ns) {
    const Ticket ticket = Ask();
    const auto served = [&] { return static_cast<int32_t>(served_ - ticket) >= 0; };
    base::WaitUntil(timeout_ns, [&] { return served() || !open_; });
    return served();
  }

  // Whether the mailbox closed in time. A worker that starts later finds finishing() set.
  bool Finish(int64_t timeout_ns) {
    finishing_ = true;
    Ask();
    return base::WaitUntil(timeout_ns, [&] { return !open_; });
  }
  bool finishing() const { return finishing_; }

  // For the worker. Sleeps until asked, at most `period_ns`, and returns the newest ticket.
  Ticket Sleep(int64_t period_ns) {
    const timespec period{period_ns / base::kSecondNs, period_ns % base::kSecondNs};
    syscall(SYS_futex, &asked_, FUTEX_WAIT_PRIVATE, served_.load(), &period, nullptr, 0);
    return asked_;
  }
  bool IsNew(Ticket ticket) const { return ticket != served_; }
  void Serve(Ticket ticket) { served_ = ticket; }
  void Close() { open_ = false; }

 private:
  std::atomic<Ticket> asked_{0};
  std::atomic<Ticket> served_{0};
  std::atomic<bool> open_{false};
  std::atomic<bool> finishing_{false};
};

}  // namespace gpuscope::runtime
