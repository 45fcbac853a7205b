#include "tools/cli/export_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/files.h"
#include "core/base/host_guards.h"
#include "tools/cli/cleanup.h"

namespace gpuscope::cli {
namespace {

std::atomic<const char*> temp_file_to_remove{nullptr};

void RemoveTempFileAndDie(int signal) {
  if (const char* const path = temp_file_to_remove.load()) unlink(path);
  DieOfSignal(signal);
}

bool IsStream(const std::string& path) {
  struct stat info {};
  return stat(path.c_str(), &info) == 0 &&
         (!S_ISREG(info.st_mode) || absl::StartsWith(path, "/dev/std") ||
          absl::StartsWith(path, "/dev/fd/"));
}

}  // namespace

ExportFile::ExportFile(const std::string& path)
    : path_(path), name_(path == "-" ? "stdout" : path) {}

ExportFile::~ExportFile() {
  if (stream_fd_ >= 0) close(stream_fd_);
  if (temp_fd_ >= 0) close(temp_fd_);
  if (!temp_path_.empty()) unlink(temp_path_.c_str());
  temp_file_to_remove = nullptr;
}

absl::Status ExportFile::Open(bool needs_path) {
  if (path_ == "-" || IsStream(path_)) {
    // O_APPEND, because opening /dev/stdout reopens the file behind it, at offset 0.
    stream_fd_ = path_ == "-" ? dup(STDOUT_FILENO) : open(path_.c_str(), O_WRONLY | O_APPEND);
    if (stream_fd_ < 0) return base::ErrnoError("cannot create " + name_);
    if (!needs_path) return absl::OkStatus();
  }
  const std::string prefix = stream_fd_ < 0 ? path_ : TemporaryFolder() + "/gpuscope";
  constexpr absl::string_view kSuffix = ".tmp";  // FindTraceFiles skips these
  std::string temp = prefix + ".XXXXXX" + std::string(kSuffix);
  // Signals are blocked until the handler that removes the file is installed.
  const base::BlockSignals block_signals;
  temp_fd_ = mkstemps(temp.data(), kSuffix.size());
  if (temp_fd_ < 0) return base::ErrnoError("cannot create " + (stream_fd_ < 0 ? name_ : temp));
  temp_path_ = base::AbsolutePath(temp);
  temp_file_to_remove = temp_path_.c_str();
  OnInterruption(RemoveTempFileAndDie);
  return absl::OkStatus();
}

bool ExportFile::IsTerminal() const { return isatty(stream_fd_) != 0; }

absl::Status ExportFile::Write(absl::string_view bytes) {
  if (base::WriteAll(stream_fd_ >= 0 ? stream_fd_ : temp_fd_, bytes)) return absl::OkStatus();
  pipe_closed_ = errno == EPIPE;
  return base::ErrnoError("cannot write " + name_);
}

absl::Status ExportFile::CopyTempFileToStream() {
  for (std::string block(1 << 20, '\0');;) {
    const ssize_t size = read(temp_fd_, block.data(), block.size());
    if (size == 0) return absl::OkStatus();
    if (size < 0) return base::ErrnoError("cannot read " + temp_path_);
    if (absl::Status status = Write({block.data(), static_cast<size_t>(size)}); !status.ok()) {
      return status;
    }
  }
}

absl::Status ExportFile::Commit() {
  if (stream_fd_ >= 0) return temp_fd_ >= 0 ? CopyTempFileToStream() : absl::OkStatus();
  if (close(std::exchange(temp_fd_, -1)) != 0) return base::ErrnoError("cannot write " + name_);
  if (rename(temp_path_.c_str(), path_.c_str()) != 0) {
    return base::ErrnoError("cannot create " + name_);
  }
  temp_file_to_remove = nullptr;
  temp_path_.clear();
  return absl::OkStatus();
}

}  // namespace gpuscope::cli
