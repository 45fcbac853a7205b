#include "runtime/capture/output_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/files.h"

namespace gpuscope::runtime {
namespace {

constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;

}  // namespace

int OpenForWriting(const std::string& path, int extra_flags, mode_t mode) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  const int fd = open(path.c_str(), kFlags | extra_flags, mode);
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
  return moved;
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(std::string path) {
  std::unique_ptr<OutputFile> file(new OutputFile(std::move(path)));
  file->fd_ = OpenForWriting(file->path_, O_APPEND | O_CREAT | O_EXCL, kOwnerOnly);
  struct stat info {};
  if (file->fd_ < 0 || fstat(file->fd_, &info) != 0) {
    return base::ErrnoError(absl::StrCat("cannot create ", file->path_));
  }
  file->device_ = info.st_dev;
  file->inode_ = info.st_ino;
  return file;
}

bool OutputFile::DescriptorIsOurs() const {
  struct stat info {};
  return fd_ >= 0 && fstat(fd_, &info) == 0 && info.st_dev == device_ && info.st_ino == inode_;
}

absl::Status OutputFile::Reopen() {
  fd_ = OpenForWriting(path_, O_APPEND, kOwnerOnly);
  if (fd_ < 0) return base::ErrnoError(absl::StrCat("cannot reopen ", path_));
  if (DescriptorIsOurs()) return absl::OkStatus();
  close(std::exchange(fd_, -1));
  return absl::UnavailableError(absl::StrCat(path_, " was replaced by another file"));
}

absl::Status OutputFile::Append(absl::string_view bytes, uint64_t spare_bytes) {
  if (!DescriptorIsOurs()) {
    if (absl::Status status = Reopen(); !status.ok()) return status;
  }
  // Reserved room does not count against RLIMIT_FSIZE, so that limit is checked separately.
  if (rlimit limit{};
      spare_bytes > 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
      size_bytes_ + bytes.size() + std::min(spare_bytes, limit.rlim_cur / 4) > limit.rlim_cur) {
    errno = EFBIG;
    return base::ErrnoError(absl::StrCat("cannot write ", path_));
  }
  // File systems that cannot reserve room give other errors, and are written without a reserve.
  const bool no_room = spare_bytes > 0 &&
                       fallocate(fd_, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(size_bytes_),
                                 static_cast<off_t>(bytes.size() + spare_bytes)) != 0 &&
                       (errno == ENOSPC || errno == EDQUOT);
  if (no_room) return base::ErrnoError(absl::StrCat("cannot write ", path_));
  if (!base::WriteAll(fd_, bytes)) {
    absl::Status error = base::ErrnoError(absl::StrCat("cannot write ", path_));
    std::ignore = ftruncate(fd_, static_cast<off_t>(size_bytes_));
    return error;
  }
  size_bytes_ += bytes.size();
  return absl::OkStatus();
}

void OutputFile::ReleaseDescriptor() {
  if (DescriptorIsOurs()) {
    std::ignore = ftruncate(fd_, static_cast<off_t>(size_bytes_));
    close(fd_);
  }
  fd_ = -1;
}

absl::Status OutputFile::Rename(std::string new_path) {
  if (renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, new_path.c_str(), RENAME_NOREPLACE) != 0) {
    // Network file systems lack the flag, but have links.
    if (errno == EEXIST || link(path_.c_str(), new_path.c_str()) != 0) {
      return base::ErrnoError(absl::StrCat("cannot create ", new_path));
    }
    unlink(path_.c_str());
  }
  path_ = std::move(new_path);
  return absl::OkStatus();
}

void OutputFile::Remove() {
  ReleaseDescriptor();
  unlink(path_.c_str());
}

}  // namespace gpuscope::runtime
