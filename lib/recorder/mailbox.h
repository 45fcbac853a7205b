// Lets any thread ask one of the library's threads for a round of work, and wait for it.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace gpuscope::recorder {

// It takes no lock, so a host that calls exit from a signal handler cannot deadlock on it.
class Mailbox {
 public:
  using Ticket = uint32_t;

  Ticket Ask() {
    const Ticket ticket = ++asked_;
    syscall(SYS_futex, &asked_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
    return ticket;
  }

  // Whether a round that began after this call ended in time.
  bool AskAndWait(int64_t patience_ns) {
    const Ticket ticket = Ask();
    const auto served = [&] { return static_cast<int32_t>(served_ - ticket) >= 0; };
    base::WaitUntil(patience_ns, [&] { return served() || closed_; });
    return served();
  }

  // For the worker. Sleeps until asked, at most `period_ns`, and returns the newest ticket.
  Ticket Sleep(int64_t period_ns) {
    const timespec period{period_ns / base::kSecondNs, period_ns % base::kSecondNs};
    syscall(SYS_futex, &asked_, FUTEX_WAIT_PRIVATE, served_.load(), &period, nullptr, 0);
    return asked_;
  }
  bool IsNew(Ticket ticket) const { return ticket != served_; }
  void Serve(Ticket ticket) { served_ = ticket; }
  void Close() { closed_ = true; }

 private:
  std::atomic<Ticket> asked_{0};
  std::atomic<Ticket> served_{0};
  std::atomic<bool> closed_{false};
};

}  // namespace gpuscope::recorder
