// The blocks that threads write their records into.
//
//   | header | records ...       | room        | reserve |
//                                ^ cursor.next ^ cursor.limit
//
// A block's owner appends a record and then advances the block's cursor with a release store, so
// the flusher can read a block that is still being filled. When the block is full, the owner takes
// another, seals this one, and never touches it again; the flusher reads the rest and frees it.
// The reserve takes the ends of open scopes when there is no other block to be had.
//
// A crash file has the blocks but not their cursors. Free blocks are all zero there, so the records
// end at the first that has a zero in either of its first two words.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "gpuscope/c_api.h"

namespace gpuscope::events {

// Small, because each live thread holds one however little it records.
inline constexpr size_t kBlockBytes = 4096;
inline constexpr size_t kBlockWords = (kBlockBytes - 32) / 8;
inline constexpr size_t kReserveWords = 48;
inline constexpr size_t kThreadNameBytes = 16;  // the kernel's limit

struct Block {
  uint64_t taken_ticks;  // set after `thread`; never 0
  uint32_t thread;
  std::atomic<bool> sealed;
  uint8_t thread_exited;  // read once sealed
  // Set in a thread's first block, and again if thread_exited; otherwise empty.
  char thread_name[kThreadNameBytes];
  uint64_t words[kBlockWords];
};
static_assert(sizeof(Block) == kBlockBytes);

// A record's type, in the low byte of its first word. Beside each: what the rest of the first word
// holds; then what the second word holds.
enum Tag : uint8_t {
  kBegin = GPUSCOPE_RECORD_BEGIN,  // the site's name id; ticks
  kEnd = GPUSCOPE_RECORD_END,      // the token; ticks
  kPop,                            // the token of an NVTX push; ticks
  kRangeEnd,                       // the range's id; ticks
  kEvent,      // a size in bytes; the event itself starts in the second word, and is written first
  kLongEvent,  // a size in bytes; the slot of the first Extent
};

inline constexpr uint64_t kTokenMask = ~uint64_t{0} >> 8;

// Takes the place of a block, and holds part of an event that is too long for one. The pool's slots
// are numbered from 1.
struct Extent {
  uint64_t zero;       // where a block has taken_ticks
  uint64_t next_slot;  // 0 in the last
  char bytes[kBlockBytes - 16];
};
static_assert(sizeof(Extent) == kBlockBytes);

}  // namespace gpuscope::events
