#include "tools/import/bytes/byte_source.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "core/base/files.h"
#include "core/format/frame.h"

namespace gpuscope::import {
namespace {

constexpr size_t kReadBytes = 64 << 10;

class FileSource : public ByteSource {
 public:
  FileSource(int fd, Progress& progress) : fd_(fd), progress_(progress) {}
  ~FileSource() override { close(fd_); }

 private:
  // Polls with a timeout, so that reading a silent pipe can be cancelled.
  absl::StatusOr<absl::string_view> ReadBlock() override {
    constexpr int kPollTimeoutMs = 100;
    while (!ended_) {
      if (progress_.cancelled) return absl::CancelledError("no longer wanted");
      pollfd readable{fd_, POLLIN, 0};
      if (poll(&readable, 1, kPollTimeoutMs) == 0) continue;
      const ssize_t size = read(fd_, block_, sizeof block_);
      if (size < 0 && errno != EINTR && errno != EAGAIN) return base::ErrnoError("cannot read it");
      ended_ = size == 0;
      if (size <= 0) continue;
      progress_.done += size;
      return absl::string_view(block_, size);
    }
    return absl::string_view();
  }

  const int fd_;
  Progress& progress_;
  bool ended_ = false;
  char block_[kReadBytes];
};

class MemorySource : public ByteSource {
 public:
  explicit MemorySource(absl::string_view bytes) : rest_(bytes) {}

 private:
  absl::StatusOr<absl::string_view> ReadBlock() override {
    const absl::string_view block = rest_.substr(0, kReadBytes);
    rest_.remove_prefix(block.size());
    return block;
  }

  absl::string_view rest_;
};

}  // namespace

absl::StatusOr<absl::string_view> ByteSource::Next() {
  if (std::exchange(has_peeked_, false)) return absl::string_view(peeked_);
  return ReadBlock();
}

absl::StatusOr<absl::string_view> ByteSource::Peek(size_t size) {
  if (!std::exchange(has_peeked_, true)) peeked_.clear();
  while (peeked_.size() < size) {
    const absl::StatusOr<absl::string_view> block = ReadBlock();
    if (!block.ok()) return block.status();
    if (block->empty()) break;
    peeked_.append(block->data(), block->size());
  }
  return absl::string_view(peeked_);
}

absl::StatusOr<std::string> ByteSource::ReadAll(uint64_t expected_bytes) {
  // The limit exists because rows have 32-bit indices, and a loaded trace takes about ten times the
  // size of its file.
  constexpr uint64_t kMaxBytes = format::kMaxFileBytes;
  absl::Status too_large = absl::ResourceExhaustedError("it is over the limit of 8 GiB");
  if (expected_bytes > kMaxBytes) return too_large;
  std::string bytes;
  bytes.reserve(expected_bytes);
  while (bytes.size() <= kMaxBytes) {
    const absl::StatusOr<absl::string_view> block = Next();
    if (!block.ok()) return block.status();
    if (block->empty()) return bytes;
    bytes.append(block->data(), block->size());
  }
  return too_large;
}

absl::StatusOr<Source> OpenFile(const std::string& path, Progress& progress) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return base::ErrnoError("cannot open it");
  Source source = std::make_unique<FileSource>(fd, progress);
  struct stat info {};
  if (fstat(fd, &info) != 0) return base::ErrnoError("cannot read it");
  if (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode)) {
    return absl::InvalidArgumentError("a device, not a gpuscope trace");
  }
  progress.total = S_ISREG(info.st_mode) ? info.st_size : 0;
  return source;
}

Source FromMemory(absl::string_view bytes) { return std::make_unique<MemorySource>(bytes); }

}  // namespace gpuscope::import
