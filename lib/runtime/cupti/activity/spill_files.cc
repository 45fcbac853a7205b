#include "runtime/cupti/activity/spill_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "runtime/os/file_thread.h"
#include "runtime/os/mapped_file.h"

namespace gpuscope::runtime {
namespace {

// MADV_POPULATE_WRITE, which the headers before Linux 5.14 lack. Those kernels refuse it.
constexpr int kPopulateForWriting = 23;

absl::StatusOr<uint8_t*> MapUnnamedFile(const std::string& folder, size_t bytes) {
  constexpr uint64_t kLeftFreeBytes = uint64_t{256} << 20;
  struct statfs system {};
  if (statfs(folder.c_str(), &system) != 0) return base::ErrnoError(folder);
  // A file on tmpfs would only use memory after all.
  if (!KeepsReservedRoom(system) || system.f_type == TMPFS_MAGIC) {
    return absl::FailedPreconditionError(absl::StrCat(folder, ": not ext4, XFS or overlayfs"));
  }
  if (system.f_bavail * static_cast<uint64_t>(system.f_bsize) < bytes + kLeftFreeBytes) {
    return absl::ResourceExhaustedError(absl::StrCat(folder, ": nearly full"));
  }
  const int fd = open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (fd < 0) return base::ErrnoError(folder);
  const absl::Cleanup close_file = [fd] { close(fd); };
  if (fallocate(fd, 0, 0, static_cast<off_t>(bytes)) != 0) return base::ErrnoError(folder);
  char* const data = MapShared(fd, 0, bytes);
  if (data == nullptr) return base::ErrnoError(folder);
  madvise(data, bytes, MADV_DONTFORK);
  return reinterpret_cast<uint8_t*>(data);
}

}  // namespace

SpillFiles::SpillFiles(size_t buffer_bytes, uint64_t max_bytes, std::string folder,
                       size_t file_bytes)
    : buffer_bytes_(buffer_bytes),
      file_bytes_(file_bytes),
      buffers_per_file_(file_bytes_ / buffer_bytes),
      max_files_(std::min<uint64_t>(max_bytes / file_bytes_, kMaxFiles)),
      folder_(std::move(folder)) {}

uint8_t* SpillFiles::BufferAt(uint64_t number) {
  return FileOf(number).data + number % buffers_per_file_ * buffer_bytes_;
}

absl::Status SpillFiles::AddFile() {
  std::string reasons;
  for (const std::string& folder : {folder_, std::string("/var/tmp"), std::string("/tmp")}) {
    const absl::StatusOr<uint8_t*> data =
        OnFileThread([&] { return MapUnnamedFile(folder, file_bytes_); });
    if (data.ok()) {
      FileOf(ready_).data = *data;
      ready_ += buffers_per_file_;
      return absl::OkStatus();
    }
    absl::StrAppend(&reasons, reasons.empty() ? "" : "; ", data.status().message());
  }
  return absl::UnavailableError(reasons);
}

void SpillFiles::AdviseEach(uint64_t first, uint64_t end, int advice) {
  while (first < end) {
    const uint64_t count = std::min(end - first, buffers_per_file_ - first % buffers_per_file_);
    madvise(BufferAt(first), count * buffer_bytes_, advice);
    first += count;
  }
}

absl::Status SpillFiles::Maintain() {
  for (; retired_ < ready_ && FileOf(retired_).released == buffers_per_file_;
       retired_ += buffers_per_file_) {
    File& file = FileOf(retired_);
    munmap(file.data.exchange(nullptr), file_bytes_);
    file.released = 0;
  }
  const bool busy = in_use();
  if (const uint64_t next = next_; busy) {
    // CUPTI brings pages back as it fills in the times of work that has finished.
    AdviseEach(retired_, next - 1, MADV_DONTNEED);
    // Faults the next buffer in now, so that a host thread which launches work does not wait for
    // the file system.
    AdviseEach(next, std::min<uint64_t>(next + 1, ready_), kPopulateForWriting);
  }
  absl::Status status;
  const uint64_t ahead = busy ? 2 * buffers_per_file_ : buffers_per_file_ / 2;
  while (status.ok() && ready_ - next_ < ahead && ready_ - retired_ < capacity()) {
    status = AddFile();
  }
  can_grow_ = status.ok() && ready_ - retired_ < capacity();
  return status;
}

uint8_t* SpillFiles::Acquire() {
  uint64_t number = next_;
  do {
    if (number >= ready_) return nullptr;
  } while (!next_.compare_exchange_weak(number, number + 1));
  // Evicts the earlier buffers, which are full. Only those in this file, since Maintain may unmap
  // any other meanwhile.
  AdviseEach(number - number % buffers_per_file_, number, MADV_DONTNEED);
  return BufferAt(number);
}

void SpillFiles::Evict(uint8_t* buffer) const { madvise(buffer, buffer_bytes_, MADV_DONTNEED); }

void SpillFiles::Release(uint8_t* buffer) {
  const std::optional<size_t> index = IndexOf(buffer);
  if (!index) return;
  Evict(buffer);
  ++released_;
  ++files_[*index / buffers_per_file_].released;
}

std::optional<size_t> SpillFiles::IndexOf(const uint8_t* buffer) const {
  for (size_t file = 0; file < max_files_; ++file) {
    const auto start = reinterpret_cast<uintptr_t>(files_[file].data.load());
    const uintptr_t offset_bytes = reinterpret_cast<uintptr_t>(buffer) - start;
    if (start != 0 && offset_bytes < file_bytes_) {
      return file * buffers_per_file_ + offset_bytes / buffer_bytes_;
    }
  }
  return std::nullopt;
}

bool SpillFiles::NearlyFull() const {
  const uint64_t next = next_;
  return in_use() && !can_grow_ && ready_ - next <= buffers_per_file_ / 2;
}

}  // namespace gpuscope::runtime
