// The command `gpuscope record`, which runs a program with the library injected.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "core/base/injection.h"
#include "core/base/notice.h"
#include "core/base/settings.h"
#include "tools/cli/commands.h"
#include "tools/doctor/argv.h"
#include "tools/import/native/load.h"

namespace gpuscope::cli {
namespace {

namespace fs = std::filesystem;

// The exit statuses that a shell uses.
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitSignalBase = 128;

absl::StatusOr<std::string> FindLibrary() {
  std::error_code error;
  const std::string expected = LibraryPath();
  std::string library = fs::canonical(expected, error);
  if (!error) return library;
  return absl::NotFoundError(absl::StrCat("the library is not at ", expected));
}

// Returns the output folder.
absl::StatusOr<std::string> PrepareEnvironment(const RecordOptions& options) {
  const absl::StatusOr<std::string> library = FindLibrary();
  if (!library.ok()) return library.status();
  // A mode that is already set, such as manual, is kept.
  base::Settings settings = base::ReadSettings(getenv);
  if (settings.mode == base::Mode::kOff) {
    if (!settings.problems.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(settings.problems[0], ", so ", options.command[0], " was not run"));
    }
    setenv("GPUSCOPE", "1", 1);
    settings = base::ReadSettings(getenv);
  }
  std::string folder = base::AbsolutePath(options.output_folder.empty() ? settings.output_folder
                                                                        : options.output_folder);
  if (absl::Status status = base::CreateFolders(folder); !status.ok()) return status;
  if (access(folder.c_str(), W_OK | X_OK) != 0)
    return base::ErrnoError("cannot write to " + folder);
  setenv("GPUSCOPE_OUTPUT", folder.c_str(), 1);
  for (const char* variable : {base::kCudaInjectionVariable, base::kNvtxInjectionVariable}) {
    if (const absl::string_view before = base::OtherToolPath(variable); !before.empty()) {
      base::Notice(
          absl::StrCat(variable, " named ", before, "; gpuscope takes its place for this run"));
    }
    setenv(variable, library->c_str(), 1);
  }
  return folder;
}

// Waits for the child, and forwards to it the signals that were sent only to this process. Returns
// the exit status.
int WaitAndForwardSignals(pid_t child, const sigset_t& signals) {
  for (;;) {
    siginfo_t info{};
    const int signal = sigwaitinfo(&signals, &info);
    // The terminal's own signals reach the child directly.
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) kill(child, signal);
    int status = 0;
    if (waitpid(child, &status, WNOHANG) != child) continue;
    return WIFEXITED(status) ? WEXITSTATUS(status) : kExitSignalBase + WTERMSIG(status);
  }
}

}  // namespace

int Record(const RecordOptions& options) {
  if (options.command.empty()) {
    return Fail(absl::InvalidArgumentError(
        "no program to record; usage: gpuscope record [-o DIR] -- PROGRAM ARGS"));
  }
  const absl::StatusOr<std::string> folder = PrepareEnvironment(options);
  if (!folder.ok()) return Fail(folder.status());
  const size_t traces_before = import::NativeTracesIn(*folder).size();

  sigset_t signals;
  sigset_t original_mask;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&signals, signal);
  const base::Settings settings = base::ReadSettings(getenv);
  if (settings.triggers.signal != 0) sigaddset(&signals, settings.triggers.signal);
  sigprocmask(SIG_BLOCK, &signals, &original_mask);
  std::signal(SIGCHLD, SIG_DFL);  // if SIGCHLD were ignored, the exit status would be lost

  const std::vector<char*> arguments = doctor::ToArgv(options.command);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &original_mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], nullptr, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    errno = error;
    Fail(base::ErrnoError("cannot run " + options.command[0]));
    return error == ENOENT ? kExitNotFound : kExitCannotRun;
  }

  const int status = WaitAndForwardSignals(child, signals);
  if (import::NativeTracesIn(*folder).size() <= traces_before) {
    base::Notice(
        absl::StrCat("no trace was written to ", *folder,
                     settings.mode == base::Mode::kFlight
                         ? "; with GPUSCOPE=flight, that takes a trigger"
                         : "; recording begins when the program starts CUDA or calls NVTX"));
  }
  return status;
}

}  // namespace gpuscope::cli
