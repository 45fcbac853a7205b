// The layout of a crash file, which the flight recorder keeps up to date so that the process can
// die at any instruction.
//
//   | header | counters | names | stacks | blocks | checkpoint | checkpoint | log |
//            \------ mapped into the process -----/
//
// Threads write their records straight into the mapped blocks. After each batch, the flusher
// appends the batch to the circular log, writes a checkpoint (crash.proto) over the older of the
// two, and then points the header at it. Only after that does it reuse the blocks that it had read.
//
// Released readers must open this for ever. A change to it, to block.h, event.h or name_table.h, or
// to the stacks of stack_rows.h, needs a new kCrashVersion and a reader for the old one.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "core/base/loss.h"

namespace gpuscope::events {

inline constexpr absl::string_view kCrashSuffix = ".gpuscope.crash";
inline constexpr absl::string_view kCrashMagic = "gpuscope crash\n\x1a";
inline constexpr uint64_t kCrashVersion = 1;

struct FileRegion {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

// Written with one system call inside one page, so a death cannot tear it. The log is a row of
// frames (trace.proto), each after its size as four bytes.
struct CrashHeader {
  char magic[kCrashMagic.size()];
  uint64_t version;
  FileRegion counters;
  FileRegion names;
  FileRegion stacks;
  FileRegion blocks;
  FileRegion checkpoint;
  FileRegion log;
};

// What changes between checkpoints, besides the blocks.
struct LiveCounters {
  // When the flusher last ran. It is 0 while the blocks do not follow on from the checkpoint: if
  // they are not mapped, or were reused after a checkpoint that could not be written.
  std::atomic<uint64_t> alive_ticks{0};
  std::atomic<uint64_t> buffers_lent{0};  // to CUPTI
  base::LossCounters losses;
};

}  // namespace gpuscope::events
