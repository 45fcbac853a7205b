#include "runtime/live/metrics_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "runtime/capture/output.h"
#include "runtime/capture/output_file.h"

namespace gpuscope::runtime {
namespace {

constexpr char kSuffix[] = ".prom";
constexpr char kLockSuffix[] = ".prom.lock";
constexpr int kMaxProcesses = 1024;
// The collector runs as another user.
constexpr mode_t kOthersMayRead = S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH;

bool IsSameFile(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

}  // namespace

MetricsFile::MetricsFile(const std::string& path, const pb::Process& process) {
  const std::filesystem::path given(path);
  std::error_code error;
  if (given.extension() == kSuffix && !std::filesystem::is_directory(given, error)) {
    folder_ = given.parent_path();
    stem_ = given.stem();
  } else {
    folder_ = path;
    stem_ = absl::StrCat("gpuscope.", FileNamePart(process.program()),
                         process.has_rank() ? absl::StrCat(".rank", process.rank()) : "");
  }
}

void MetricsFile::Remove() {
  if (HoldsLock()) {
    unlink(Path(kSuffix).c_str());
    unlink(Path(kLockSuffix).c_str());
  }
  Unlock();
}

std::string MetricsFile::Path(absl::string_view suffix) const {
  return absl::StrCat(folder_, "/", name_, suffix);
}

bool MetricsFile::DescriptorIsOurs() const {
  struct stat info {};
  return lock_fd_ >= 0 && fstat(lock_fd_, &info) == 0 && IsSameFile(info, lock_identity_);
}

bool MetricsFile::HoldsLock() const {
  struct stat info {};
  return DescriptorIsOurs() && lstat(Path(kLockSuffix).c_str(), &info) == 0 &&
         IsSameFile(info, lock_identity_);
}

void MetricsFile::Unlock() {
  if (DescriptorIsOurs()) close(lock_fd_);
  lock_fd_ = -1;
}

// Gives AlreadyExists if another process has the name.
absl::Status MetricsFile::Lock(std::string name) {
  Unlock();
  name_ = std::move(name);
  const std::string path = Path(kLockSuffix);
  lock_fd_ = OpenForWriting(path, O_WRONLY | O_CREAT, kOthersMayRead);
  if (lock_fd_ < 0 || fstat(lock_fd_, &lock_identity_) != 0) {
    const absl::Status error = base::ErrnoError(absl::StrCat("cannot create ", path));
    const bool is_of_another_user = errno == EACCES && access(path.c_str(), F_OK) == 0;
    return is_of_another_user ? absl::AlreadyExistsError(path) : error;
  }
  // Unlike flock's, this lock does not pass to a forked child.
  struct flock whole_file {};
  whole_file.l_type = F_WRLCK;
  const bool locked = fcntl(lock_fd_, F_SETLK, &whole_file) == 0;
  // A process that was ending may have removed the file meanwhile.
  if (locked && HoldsLock()) return absl::OkStatus();
  absl::Status status = locked || errno == EACCES || errno == EAGAIN
                            ? absl::AlreadyExistsError(path)
                            : base::ErrnoError(absl::StrCat("cannot lock ", path));
  Unlock();
  return status;
}

absl::Status MetricsFile::ClaimName() {
  if (HoldsLock()) return absl::OkStatus();
  if (absl::Status status = base::CreateFolders(folder_); !status.ok()) return status;
  if (!name_.empty() && Lock(name_).ok()) return absl::OkStatus();
  for (int number = 0; number < kMaxProcesses; ++number) {
    absl::Status status = Lock(number == 0 ? stem_ : absl::StrCat(stem_, ".", number));
    if (!absl::IsAlreadyExists(status)) return status;
  }
  return absl::ResourceExhaustedError(
      absl::StrCat(kMaxProcesses, " processes of this name write to ", folder_, " already"));
}

absl::Status MetricsFile::Replace(absl::FunctionRef<void(TextSink)> write_text) const {
  // The collector reads only names that end in ".prom".
  const std::string temporary = Path(".prom.tmp");
  unlink(temporary.c_str());
  const int fd = OpenForWriting(temporary, O_WRONLY | O_CREAT | O_EXCL, kOthersMayRead);
  if (fd < 0) return base::ErrnoError(absl::StrCat("cannot create ", temporary));
  // In a table that is shared with the host, the descriptor can change hands between two pieces.
  struct stat identity {};
  bool is_ours = fstat(fd, &identity) == 0;
  bool written = true;
  int write_errno = 0;
  write_text([&](absl::string_view piece) {
    struct stat info {};
    is_ours = is_ours && fstat(fd, &info) == 0 && IsSameFile(info, identity);
    if (!written) return;
    written = is_ours && base::WriteAll(fd, piece);
    write_errno = is_ours ? errno : EBADF;
  });
  const bool closed = is_ours && close(fd) == 0;
  if (!written) errno = write_errno;
  if (closed && written && rename(temporary.c_str(), Path(kSuffix).c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status error = base::ErrnoError(absl::StrCat("cannot write ", Path(kSuffix)));
  unlink(temporary.c_str());
  return error;
}

}  // namespace gpuscope::runtime
