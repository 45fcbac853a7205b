#include "runtime/buffer/block_reader.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

namespace gpuscope::runtime {

BlockReader::BlockReader(BlockPool& pool, bool holds)
    : pool_(pool),
      holds_(holds),
      records_(
          {static_cast<const events::Extent*>(pool.slots.SlotAt(1)), pool.slots.slot_count()}) {}

void BlockReader::MarkEnds() {
  blocks_.erase(std::remove_if(blocks_.begin(), blocks_.end(),
                               [](const Position& position) { return position.block == nullptr; }),
                blocks_.end());
  published_.clear();
  pool_.slots.TakePublished(published_);
  for (void* slot : published_) blocks_.push_back({static_cast<events::Block*>(slot)});
  for (Position& position : blocks_) {
    // In this order: a sealed block's cursor is final.
    position.sealed = position.block->sealed.load(std::memory_order_acquire);
    position.written = __atomic_load_n(&pool_.CursorOf(position.block).next, __ATOMIC_ACQUIRE) -
                       position.block->words;
  }
  next_ = 0;
}

bool BlockReader::ReadNext(events::RecordVisitor& visitor) {
  for (; next_ < blocks_.size(); ++next_) {
    Position& position = blocks_[next_];
    if (position.block == nullptr || (position.read == position.written && !position.sealed)) {
      continue;
    }
    const events::Block& block = *position.block;
    visitor.OnBlock(block.thread, block.taken_ticks);
    position.read = records_.Read(block, position.read, position.written, visitor,
                                  [&](uint32_t extent) { Release(extent); });
    if (position.sealed && position.read == position.written) {
      if (block.thread_exited != 0) visitor.OnThreadExit(events::ThreadNameIn(block));
      Release(pool_.slots.NumberOf(std::exchange(position.block, nullptr)));
    }
    return true;
  }
  return false;
}

void BlockReader::Release(uint32_t slot) {
  if (holds_) return held_.push_back(slot);
  pool_.slots.Release(pool_.slots.SlotAt(slot));
}

void BlockReader::ReleaseHeld() {
  for (const uint32_t slot : held_) {
    void* const memory = pool_.slots.SlotAt(slot);
    // First, so that a death here leaves a free block and not a damaged one.
    static_cast<events::Block*>(memory)->taken_ticks = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    std::memset(memory, 0, events::kBlockBytes);
    pool_.slots.Release(memory);
  }
  held_.clear();
}

}  // namespace gpuscope::runtime
