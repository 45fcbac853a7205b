#include "tools/doctor/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "tools/doctor/argv.h"

namespace gpuscope::doctor {
namespace {

std::atomic<bool> cancelled{false};

std::vector<std::string> ChangedEnvironment(const EnvironmentChanges& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (changes.count(std::string(*entry, std::strcspn(*entry, "="))) == 0)
      entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) {
    if (value) entries.push_back(absl::StrCat(name, "=", *value));
  }
  return entries;
}

std::string ReadFromStart(int fd) {
  constexpr size_t kMaxOutputBytes = 1 << 20;
  std::string text(kMaxOutputBytes, '\0');
  const ssize_t bytes = pread(fd, text.data(), text.size(), 0);
  return text.substr(0, bytes < 0 ? 0 : bytes);
}

absl::Status WaitForChild(pid_t child, int64_t timeout_ns) {
  int status = 0;
  // Polls only every 5 ms, so that the waiting does not disturb a measurement.
  const auto has_ended = [&] {
    usleep(5000);
    if (cancelled) kill(child, SIGKILL);
    return waitpid(child, &status, WNOHANG) == child;
  };
  if (!base::WaitUntil(timeout_ns, has_ended)) {
    kill(child, SIGKILL);
    // The wait is bounded, because a process that is stuck in the kernel driver survives SIGKILL.
    base::WaitUntil(2 * base::kSecondNs, has_ended);
    return absl::DeadlineExceededError(
        absl::StrCat("hung, and was killed after ", base::FormatDuration(timeout_ns)));
  }
  if (WIFSIGNALED(status))
    return absl::AbortedError(absl::StrCat("crashed (", strsignal(WTERMSIG(status)), ")"));
  if (WEXITSTATUS(status) != 0)
    return absl::UnknownError(absl::StrCat("exited with status ", WEXITSTATUS(status)));
  return absl::OkStatus();
}

}  // namespace

ChildOutcome RunChild(const std::vector<std::string>& command, const EnvironmentChanges& changes,
                      int64_t timeout_ns) {
  if (cancelled) return {absl::CancelledError("was not started"), "", ""};
  // Unlike pipes, memory files never block the child, and need no reader while it runs.
  const int out = memfd_create("stdout", MFD_CLOEXEC);
  const int err = memfd_create("stderr", MFD_CLOEXEC);
  const absl::Cleanup close_both = [&] {
    for (const int fd : {out, err}) {
      if (fd >= 0) close(fd);
    }
  };
  if (out < 0 || err < 0) return {base::ErrnoError("could not be started"), "", ""};

  std::signal(SIGCHLD, SIG_DFL);  // if SIGCHLD were ignored, the exit status would be lost
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, command[0].c_str(), &actions, nullptr,
                                ToArgv(command).data(), ToArgv(ChangedEnvironment(changes)).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    errno = error;
    return {base::ErrnoError("could not be started from " + command[0]), "", ""};
  }
  return {WaitForChild(child, timeout_ns), ReadFromStart(out), ReadFromStart(err)};
}

void CancelChildren() { cancelled = true; }

}  // namespace gpuscope::doctor
