// The file from which the flight recorder's last window can be read after the process has died.
// core/events/crash_layout.h describes it.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <string>

#include "absl/status/status.h"
#include "core/events/crash_layout.h"
#include "core/events/crash_messages.h"
#include "runtime/buffer/block_pool.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/capture/output.h"
#include "runtime/flight/ring.h"

namespace gpuscope::runtime {

// For the flusher, except for MoveBuffersIn. All its room is reserved as it is created.
class CrashFile {
 public:
  CrashFile(const Output& output, BlockPool& pool, NameRegistry& names, NameRegistry& stacks);

  // Creates the file with its first checkpoint. On failure it says why, and the rest does nothing.
  void Open(crashpb::Checkpoint& checkpoint);

  // For the thread that starts the library, before any thread records. Waits for Open, with a
  // deadline, and then puts the file's pages in the place of the threads' blocks.
  void MoveBuffersIn();

  // Notes that the process is alive.
  void Touch(uint64_t ticks);
  // Whether someone has deleted the file. It says so once, and the rest then does nothing.
  bool NoticeIfGone();
  bool is_open() const { return fd_ >= 0; }

  // Appends the segments that are new, and makes `checkpoint` the one that a reader starts from.
  void Commit(const Segments& segments, crashpb::Checkpoint& checkpoint);

  // For a clean exit.
  void Remove();

 private:
  struct LoggedSegment {
    uint64_t number;
    uint64_t position;
  };
  // The parts of the file that are waiting for MoveBuffersIn.
  struct MappedParts {
    char* counters = nullptr;
    char* names = nullptr;
    char* stacks = nullptr;
    char* blocks = nullptr;
  };

  // These run on the file thread.
  absl::Status Create();
  absl::Status Map();
  bool WriteAt(uint64_t offset, absl::string_view bytes) const;
  bool AppendToLog(absl::string_view bytes);
  absl::Status Write(const Segments& segments, crashpb::Checkpoint& checkpoint);
  bool DescriptorIsOurs() const;

  const Output& output_;
  BlockPool& pool_;
  NameRegistry& names_;
  NameRegistry& stacks_;
  events::CrashHeader header_{};
  events::FileRegion checkpoints_[2];
  std::string path_;
  int fd_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  std::deque<LoggedSegment> logged_;
  uint64_t log_end_ = 0;
  bool is_current_ = false;  // the last checkpoint was written
  bool reported_failure_ = false;
  MappedParts parts_;
  std::atomic<bool> opened_{false};  // Open has returned; publishes parts_
  std::atomic<bool> blocks_are_mapped_{false};
};

}  // namespace gpuscope::runtime
