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
#include "tools/cli/scratch.h"

namespace gpuscope::cli {
namespace {

std::atomic<const char*> unfinished_draft{nullptr};

void RemoveDraftAndDie(int signal) {
  if (const char* const path = unfinished_draft.load()) unlink(path);
  DieOf(signal);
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
  if (draft_fd_ >= 0) close(draft_fd_);
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
  unfinished_draft = nullptr;
}

absl::Status ExportFile::Open(bool needs_path) {
  if (path_ == "-" || IsStream(path_)) {
    // Opening /dev/stdout opens the file behind it anew, at its start.
    stream_fd_ = path_ == "-" ? dup(STDOUT_FILENO) : open(path_.c_str(), O_WRONLY | O_APPEND);
    if (stream_fd_ < 0) return base::ErrnoError("cannot create " + name_);
    if (!needs_path) return absl::OkStatus();
  }
  const std::string beside = stream_fd_ < 0 ? path_ : TemporaryFolder() + "/gpuscope";
  constexpr absl::string_view kSuffix = ".tmp";  // so that no reader of the folder takes it up
  std::string draft = beside + ".XXXXXX" + std::string(kSuffix);
  const base::BlockSignals until_it_can_be_removed;
  draft_fd_ = mkstemps(draft.data(), kSuffix.size());
  if (draft_fd_ < 0) return base::ErrnoError("cannot create " + (stream_fd_ < 0 ? name_ : draft));
  draft_path_ = base::AbsolutePath(draft);
  unfinished_draft = draft_path_.c_str();
  OnInterruption(RemoveDraftAndDie);
  return absl::OkStatus();
}

bool ExportFile::IsTerminal() const { return isatty(stream_fd_) != 0; }

absl::Status ExportFile::Write(absl::string_view bytes) {
  if (base::WriteAll(stream_fd_ >= 0 ? stream_fd_ : draft_fd_, bytes)) return absl::OkStatus();
  reader_left_ = errno == EPIPE;
  return base::ErrnoError("cannot write " + name_);
}

absl::Status ExportFile::CopyDraftToStream() {
  for (std::string block(1 << 20, '\0');;) {
    const ssize_t size = read(draft_fd_, block.data(), block.size());
    if (size == 0) return absl::OkStatus();
    if (size < 0) return base::ErrnoError("cannot read " + draft_path_);
    if (absl::Status status = Write({block.data(), static_cast<size_t>(size)}); !status.ok()) {
      return status;
    }
  }
}

absl::Status ExportFile::Commit() {
  if (stream_fd_ >= 0) return draft_fd_ >= 0 ? CopyDraftToStream() : absl::OkStatus();
  if (close(std::exchange(draft_fd_, -1)) != 0) return base::ErrnoError("cannot write " + name_);
  if (rename(draft_path_.c_str(), path_.c_str()) != 0) {
    return base::ErrnoError("cannot create " + name_);
  }
  unfinished_draft = nullptr;
  draft_path_.clear();
  return absl::OkStatus();
}

}  // namespace gpuscope::cli
