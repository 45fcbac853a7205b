#include "runtime/flight/crash_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/notice.h"
#include "crash.pb.h"
#include "runtime/os/file_thread.h"
#include "runtime/os/mapped_file.h"

namespace gpuscope::runtime {
namespace {

constexpr absl::string_view kLastScopesAreLost =
    "a crash will lose up to the last half second of scopes";

template <class Value>
absl::string_view RawBytes(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

CrashFile::CrashFile(const Output& output, BlockPool& pool, NameRegistry& names,
                     NameRegistry& stacks)
    : output_(output), pool_(pool), names_(names), stacks_(stacks) {
  uint64_t end = 0;
  const auto next_region = [&](uint64_t bytes) {
    constexpr uint64_t kLargestPageBytes = 64 << 10;
    const events::FileRegion region{end, bytes};
    end += (bytes + kLargestPageBytes - 1) / kLargestPageBytes * kLargestPageBytes;
    return region;
  };
  const Budget& budget = output.budget;
  next_region(sizeof header_);
  events::kCrashMagic.copy(header_.magic, sizeof header_.magic);
  header_.version = events::kCrashVersion;
  header_.counters = next_region(sizeof(events::LiveCounters));
  header_.names = next_region(names.size());
  header_.stacks = next_region(stacks.size());
  header_.blocks = next_region(pool.slots.memory().size());
  for (events::FileRegion& region : checkpoints_) {
    region = next_region(budget.open_scope_bytes / 3 + 2 * budget.unit_bytes + (128 << 10));
  }
  // The ring keeps three quarters of this, so a new segment overwrites none that is still in use.
  header_.log = next_region(budget.ring_bytes);
}

bool CrashFile::DescriptorIsOurs() const { return IsOpenOn(fd_, device_, inode_); }

absl::Status CrashFile::Create() {
  if (absl::Status status = base::CreateFolders(output_.settings.output_folder); !status.ok()) {
    return status;
  }
  // A restarted container gets the same pid, and must keep the file of the process before it.
  for (int number = 0; fd_ < 0; ++number) {
    path_ = absl::StrCat(output_.stem(), number, events::kCrashSuffix);
    fd_ = OpenForWriting(path_, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (fd_ < 0 && errno != EEXIST) return base::ErrnoError(absl::StrCat("cannot create ", path_));
  }
  struct stat info {};
  fstat(fd_, &info);
  device_ = info.st_dev;
  inode_ = info.st_ino;
  // The lock tells a reader that the process is alive. It does not pass to a forked child.
  struct flock whole_file {};
  whole_file.l_type = F_WRLCK;
  fcntl(fd_, F_SETLK, &whole_file);
  errno = posix_fallocate(fd_, 0, static_cast<off_t>(header_.log.offset + header_.log.bytes));
  return errno == 0 ? absl::OkStatus() : base::ErrnoError(absl::StrCat("cannot reserve ", path_));
}

absl::Status CrashFile::Map() {
  struct statfs system {};
  if (fstatfs(fd_, &system) != 0 || !KeepsReservedRoom(system)) {
    return absl::FailedPreconditionError(
        absl::StrCat(output_.settings.output_folder, " is not on ext4, XFS, overlayfs or tmpfs"));
  }
  const uint64_t first = header_.counters.offset;
  char* const data = MapShared(fd_, first, checkpoints_[0].offset - first);
  if (data == nullptr) return base::ErrnoError(absl::StrCat("cannot map ", path_));
  const auto start_of = [&](events::FileRegion region) { return data + region.offset - first; };
  parts_ = {data, start_of(header_.names), start_of(header_.stacks), start_of(header_.blocks)};
  return absl::OkStatus();
}

void CrashFile::Open(crashpb::Checkpoint& checkpoint) {
  const absl::Status created = OnFileThread([&] {
    const absl::Status status = Create();
    return status.ok() ? Write({}, checkpoint) : status;
  });
  is_current_ = created.ok();
  if (!created.ok()) {
    Remove();
    base::Notice(
        absl::StrCat("GPUSCOPE_TRIGGER: ", created.message(), "; a crash will leave nothing"));
  } else if (const absl::Status mapped = OnFileThread([&] { return Map(); }); !mapped.ok()) {
    base::Notice(absl::StrCat("GPUSCOPE_TRIGGER: ", mapped.message(), "; ", kLastScopesAreLost));
  }
  opened_ = true;
}

void CrashFile::MoveBuffersIn() {
  if (!base::WaitUntil(5 * base::kSecondNs, [&] { return opened_.load(); })) {
    return base::Notice(absl::StrCat("GPUSCOPE_TRIGGER: the disk is slow; ", kLastScopesAreLost));
  }
  if (parts_.blocks == nullptr) return;
  if (!pool_.counter_memory.ReplaceWith(parts_.counters) ||
      !pool_.slots.memory().ReplaceWith(parts_.blocks)) {
    return base::Notice(base::ErrnoError("GPUSCOPE_TRIGGER: cannot map the crash file").message());
  }
  names_.MirrorTo(parts_.names);
  stacks_.MirrorTo(parts_.stacks);
  pool_.counters.alive_ticks = base::Ticks();
  blocks_are_mapped_ = true;
}

void CrashFile::Touch(uint64_t ticks) {
  if (blocks_are_mapped_) pool_.counters.alive_ticks = is_current_ ? ticks : 0;
}

bool CrashFile::WriteAt(uint64_t offset, absl::string_view bytes) const {
  return lseek(fd_, static_cast<off_t>(offset), SEEK_SET) >= 0 && base::WriteAll(fd_, bytes);
}

bool CrashFile::AppendToLog(absl::string_view bytes) {
  const uint64_t at = std::exchange(log_end_, log_end_ + bytes.size()) % header_.log.bytes;
  const absl::string_view first = bytes.substr(0, header_.log.bytes - at);
  return WriteAt(header_.log.offset + at, first) &&
         WriteAt(header_.log.offset, bytes.substr(first.size()));
}

absl::Status CrashFile::Write(const Segments& segments, crashpb::Checkpoint& checkpoint) {
  const auto failure = [&] { return base::ErrnoError(absl::StrCat("cannot write ", path_)); };
  errno = EBADF;
  if (!DescriptorIsOurs()) return failure();
  while (!logged_.empty() && (segments.empty() || logged_[0].number < segments[0]->number)) {
    logged_.pop_front();
  }
  for (size_t i = logged_.size(); i < segments.size(); ++i) {
    const uint64_t position = log_end_;
    const auto size = static_cast<uint32_t>(segments[i]->rows.size());
    if (!AppendToLog(RawBytes(size)) || !AppendToLog(segments[i]->rows)) {
      log_end_ = position;
      return failure();
    }
    logged_.push_back({segments[i]->number, position});
  }
  checkpoint.set_log_begin(logged_.empty() ? log_end_ : logged_[0].position);
  checkpoint.set_log_end(log_end_);

  const std::string bytes = checkpoint.SerializeAsString();
  const events::FileRegion unused =
      checkpoints_[header_.checkpoint.offset == checkpoints_[0].offset ? 1 : 0];
  events::CrashHeader header = header_;
  header.checkpoint = {unused.offset, bytes.size()};
  errno = EFBIG;
  if (bytes.size() > unused.bytes || !WriteAt(unused.offset, bytes) ||
      !WriteAt(0, RawBytes(header))) {
    return failure();
  }
  header_ = header;
  return absl::OkStatus();
}

void CrashFile::Commit(const Segments& segments, crashpb::Checkpoint& checkpoint) {
  const absl::Status status = OnFileThread([&] { return Write(segments, checkpoint); });
  is_current_ = status.ok();
  Touch(base::Ticks());
  if (status.ok() || std::exchange(reported_failure_, true)) return;
  base::Notice(absl::StrCat(status.message(), "; a crash may lack its last seconds"));
}

bool CrashFile::NoticeIfGone() {
  const bool gone = is_open() && OnFileThread([&] {
                      struct stat info {};
                      return DescriptorIsOurs() && fstat(fd_, &info) == 0 && info.st_nlink == 0;
                    });
  if (!gone) return false;
  base::Notice(absl::StrCat(path_, " was deleted; a crash will leave nothing"));
  Remove();
  return true;
}

// The mapping stays, since threads may still be recording.
void CrashFile::Remove() {
  if (!is_open()) return;
  FileThread::Run([&] {
    struct stat info {};
    if (lstat(path_.c_str(), &info) == 0 && info.st_ino == inode_) unlink(path_.c_str());
    if (DescriptorIsOurs()) close(fd_);
  });
  fd_ = -1;
}

}  // namespace gpuscope::runtime
