#include "core/base/notice.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "core/base/host_guards.h"
#include "core/base/text.h"

namespace gpuscope::base {

void Notice(absl::string_view message) {
  NoticeWithoutAllocating(absl::StrCat("gpuscope: ", TerminalSafe(message), "\n"));
}

bool NoticeWithoutAllocating(absl::string_view line) {
  constexpr int kTimeoutMs = 200;
  const KeepErrno keep_errno;
  const BlockSignals block_signals;
  pollfd output{STDERR_FILENO, POLLOUT, 0};
  if (poll(&output, 1, kTimeoutMs) != 1 || output.revents != POLLOUT) return false;
  if (WriteAll(STDERR_FILENO, line)) return true;
  if (errno != EPIPE && errno != EFBIG) return false;
  // The failed write left a signal pending, which would kill the host once unblocked.
  sigset_t raised;
  sigemptyset(&raised);
  sigaddset(&raised, errno == EPIPE ? SIGPIPE : SIGXFSZ);
  const timespec no_wait{};
  sigtimedwait(&raised, nullptr, &no_wait);
  return false;
}

void NoticeException(const std::exception& error) noexcept {
  static std::atomic<bool> reported{false};
  if (reported.exchange(true)) return;
  try {
    Notice(absl::StrCat("internal failure (", error.what(), "); the trace may be cut short"));
  } catch (const std::bad_alloc&) {
    // Out of memory even for the message. The trace will still show as cut short.
  }
}

}  // namespace gpuscope::base
