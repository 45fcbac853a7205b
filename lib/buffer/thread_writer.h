// Appends one thread's records to its block.
#pragma once

#include <cstdint>

#include "base/loss.h"
#include "buffer/block.h"
#include "buffer/event.h"
#include "buffer/slot_pool.h"

namespace gpuscope::buffer {

// What all writers share.
struct BlockPool {
  explicit BlockPool(size_t bytes) : slots(kBlockBytes, bytes / kBlockBytes) {}

  SlotPool slots;
  base::LossCounters losses;
};

// Used by one thread only. Once it has a block, no method locks, allocates or enters the kernel.
// What finds no room is counted in the pool's losses. Trivial to construct and destroy, so that it
// can be thread-local at no cost.
class ThreadWriter {
 public:
  // Each returns the record's ticks, or 0 if it was dropped.
  uint64_t WriteBegin(BlockPool& pool, uint32_t name_id);
  uint64_t WriteEvent(BlockPool& pool, Event& event);

  // Writes a kEnd, kPop or kRangeEnd record, in the reserve if need be.
  void WriteEnd(BlockPool& pool, Tag tag, uint64_t token);

  // Hands the block over for good, as the thread exits.
  void Retire();

  // Null until the first record.
  gpuscope_cursor* cursor() const { return block_ == nullptr ? nullptr : &block_->cursor; }

 private:
  bool MakeRoom(BlockPool& pool, size_t words);
  uint64_t Append(uint64_t first_word, uint64_t second_word);
  uint64_t WriteLongEvent(BlockPool& pool, Event& event, size_t bytes);

  Block* block_ = nullptr;
};

}  // namespace gpuscope::buffer
