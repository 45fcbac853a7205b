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
#include "runtime/os/file_thread.h"

namespace gpuscope::runtime {
namespace {

constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;

}  // namespace

int OpenForWriting(const std::string& path, int flags, mode_t mode) {
  constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  const int fd = open(path.c_str(), kFlags | flags, mode);
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
  return moved;
}

bool IsOpenOn(int fd, dev_t device, ino_t inode) {
  struct stat info {};
  return fd >= 0 && fstat(fd, &info) == 0 && info.st_dev == device && info.st_ino == inode;
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(std::string path) {
  std::unique_ptr<OutputFile> file(new OutputFile(std::move(path)));
  if (absl::Status status = OnFileThread([&] { return file->Open(); }); !status.ok()) return status;
  return file;
}

absl::Status OutputFile::Open() {
  fd_ = OpenForWriting(path_, O_WRONLY | O_APPEND | O_CREAT | O_EXCL, kOwnerOnly);
  struct stat info {};
  if (fd_ < 0 || fstat(fd_, &info) != 0) {
    return base::ErrnoError(absl::StrCat("cannot create ", path_));
  }
  device_ = info.st_dev;
  inode_ = info.st_ino;
  return absl::OkStatus();
}

// A file that was moved while it was open is not gone: writing to it goes on.
bool OutputFile::IsGone() const {
  return OnFileThread([&] {
    struct stat info {};
    if ((DescriptorIsOurs() ? fstat(fd_, &info) : lstat(path_.c_str(), &info)) != 0) {
      return errno == ENOENT || errno == ENOTDIR || errno == ESTALE;
    }
    return info.st_nlink == 0 || info.st_ino != inode_ ||
           static_cast<uint64_t>(info.st_size) < size_bytes_;
  });
}

bool OutputFile::DescriptorIsOurs() const { return IsOpenOn(fd_, device_, inode_); }

absl::Status OutputFile::Reopen() {
  fd_ = OpenForWriting(path_, O_WRONLY | O_APPEND, kOwnerOnly);
  if (fd_ < 0) return base::ErrnoError(absl::StrCat("cannot reopen ", path_));
  if (DescriptorIsOurs()) return absl::OkStatus();
  close(std::exchange(fd_, -1));
  return absl::UnavailableError(absl::StrCat(path_, " was replaced by another file"));
}

absl::Status OutputFile::Append(absl::string_view bytes, uint64_t spare_bytes) {
  return OnFileThread([&] { return Write(bytes, spare_bytes); });
}

absl::Status OutputFile::Write(absl::string_view bytes, uint64_t spare_bytes) {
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
  if (fd_ < 0) return;
  FileThread::Run([&] {
    if (!DescriptorIsOurs()) return;
    // To its present size, in case someone has emptied it.
    std::ignore = ftruncate(fd_, lseek(fd_, 0, SEEK_END));
    close(fd_);
  });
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
