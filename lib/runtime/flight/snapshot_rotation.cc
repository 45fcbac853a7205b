#include "runtime/flight/snapshot_rotation.h"

#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/format/frame.h"

namespace gpuscope::runtime {
namespace {

// Bounds the list's memory, however small the snapshots are.
constexpr size_t kMaxKeptSnapshots = 4096;

}  // namespace

std::string SnapshotRotation::PathOf(uint32_t number, size_t file) const {
  return absl::StrCat(output_.stem(), number, file == 0 ? format::kFileSuffix : ".json");
}

SnapshotRotation::FileIdentity SnapshotRotation::Identify(uint32_t number, size_t file) const {
  struct stat info {};
  if (lstat(PathOf(number, file).c_str(), &info) != 0) return {};
  return {info.st_ino, info.st_mtim.tv_sec * base::kSecondNs + info.st_mtim.tv_nsec};
}

void SnapshotRotation::NoteLatest(uint64_t bytes) {
  if (!output_.settings.rotate || bytes == 0) return;
  const uint32_t number = output_.latest_number();
  saved_.push_back({number, bytes, {Identify(number, 0), Identify(number, 1)}});
  if (saved_.size() > kMaxKeptSnapshots) DeleteOldest();
}

void SnapshotRotation::MakeRoom(uint64_t bytes) {
  if (bytes > output_.settings.disk_bytes) return;
  while (!saved_.empty() && !output_.HasRoomForTrace(bytes)) DeleteOldest();
}

void SnapshotRotation::DeleteOldest() {
  const Saved oldest = saved_.front();
  saved_.pop_front();
  for (size_t file = 0; file < oldest.files.size(); ++file) {
    const FileIdentity now = Identify(oldest.number, file);
    if (now.inode != 0 && now.inode == oldest.files[file].inode &&
        now.modified_ns == oldest.files[file].modified_ns) {
      unlink(PathOf(oldest.number, file).c_str());
    }
  }
  output_.used_bytes -= oldest.bytes;
}

}  // namespace gpuscope::runtime
