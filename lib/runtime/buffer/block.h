// The blocks that threads write their records into.
//
//   | header | records ...       | room        | reserve |
//                                ^ cursor.next ^ cursor.limit
//
// A block's owner appends a record and then advances cursor.next with a release store, so the
// flusher can read a block that is still being filled. When the block is full, the owner takes
// another, seals this one, and never touches it again; the flusher reads the rest and frees it.
// The reserve takes the ends of open scopes when there is no other block to be had.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "gpuscope/c_api.h"

namespace gpuscope::runtime {

// Small, because each live thread holds one however little it records.
inline constexpr size_t kBlockBytes = 4096;
inline constexpr size_t kBlockWords = (kBlockBytes - 40) / 8;
inline constexpr size_t kReserveWords = 48;
inline constexpr size_t kThreadNameBytes = 16;  // the kernel's limit

struct Block {
  gpuscope_cursor cursor;
  uint32_t thread;
  std::atomic<bool> sealed;
  bool thread_exited;                  // read once sealed
  char thread_name[kThreadNameBytes];  // set if thread_exited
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
  kEvent,                          // a size in bytes; the event itself starts in the second word
  kLongEvent,                      // a size in bytes; the address of the first Extent
};

inline constexpr uint64_t kTokenMask = ~uint64_t{0} >> 8;

// A block that holds part of an event too long for an ordinary block.
struct Extent {
  Extent* next;
  char bytes[kBlockBytes - sizeof(void*)];
};
static_assert(sizeof(Extent) == kBlockBytes);

}  // namespace gpuscope::runtime
