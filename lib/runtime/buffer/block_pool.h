// The blocks that all threads write into, and the counts of what they had to drop.
#pragma once

#include <cstddef>
#include <new>

#include "core/events/block.h"
#include "core/events/crash_layout.h"
#include "core/events/event.h"
#include "runtime/buffer/slot_pool.h"
#include "runtime/os/mapping.h"

namespace gpuscope::runtime {

// The slots and the counters may be replaced by parts of a crash file, which a forked child shares
// with its parent. The cursors never are, and a fork wipes them. So even the child of a fork that
// ran no handlers finds its block full and the pool unusable, and writes nothing.
class BlockPool {
 public:
  explicit BlockPool(size_t bytes, size_t max_text_bytes = events::kMaxEventTextBytes)
      : max_event_text_bytes(max_text_bytes),
        slots(events::kBlockBytes, bytes / events::kBlockBytes + ReserveBlocks(bytes),
              ReserveBlocks(bytes)),
        counters(*new (counter_memory.data()) events::LiveCounters),
        losses(counters.losses),
        cursors_((slots.slot_count() + 1) * sizeof(PaddedCursor)) {
    cursors_.WipeOnFork();
    CursorAt(0).limit = reinterpret_cast<uint64_t*>(cursors_.data());
  }

  bool usable() const { return CursorAt(0).limit != nullptr; }
  gpuscope_cursor& CursorOf(const events::Block* block) const {
    return CursorAt(slots.NumberOf(block));
  }

  const size_t max_event_text_bytes;
  SlotPool slots;  // its reserve takes only the ends of scopes and ranges
  const Mapping counter_memory{sizeof(events::LiveCounters)};
  events::LiveCounters& counters;
  base::LossCounters& losses;

 private:
  struct alignas(64) PaddedCursor {
    gpuscope_cursor cursor;
  };

  static size_t ReserveBlocks(size_t bytes) { return bytes / events::kBlockBytes / 32; }
  gpuscope_cursor& CursorAt(uint32_t slot) const {
    return reinterpret_cast<PaddedCursor*>(cursors_.data())[slot].cursor;
  }

  Mapping cursors_;  // by slot number; the one for 0 shows whether a fork has wiped them
};

}  // namespace gpuscope::runtime
