// GPUSCOPE_ROTATE: deletes this process's oldest snapshots to make room for new ones.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <deque>
#include <string>

#include "runtime/capture/output.h"

namespace gpuscope::runtime {

// For the thread that writes snapshots.
class SnapshotRotation {
 public:
  explicit SnapshotRotation(Output& output) : output_(output) {}

  // Call once a snapshot has been written, with the bytes that it added to the quota.
  void NoteLatest(uint64_t bytes);
  // Deletes nothing if `bytes` would not fit even then.
  void MakeRoom(uint64_t bytes);

 private:
  // Once someone else has deleted a snapshot, another process can take its name.
  struct FileIdentity {
    ino_t inode = 0;  // 0 if there is no such file
    int64_t modified_ns = 0;
  };
  struct Saved {
    uint32_t number;
    uint64_t bytes;
    std::array<FileIdentity, 2> files;  // the protobuf file and the JSON
  };

  std::string PathOf(uint32_t number, size_t file) const;
  FileIdentity Identify(uint32_t number, size_t file) const;
  void DeleteOldest();

  Output& output_;
  std::deque<Saved> saved_;  // oldest first
};

}  // namespace gpuscope::runtime
