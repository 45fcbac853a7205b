// Reads the records in every host thread's blocks, on the flusher thread.
#pragma once

#include <cstdint>
#include <vector>

#include "core/events/record_reader.h"
#include "runtime/buffer/block_pool.h"

namespace gpuscope::runtime {

class BlockReader {
 public:
  // With `holds`, the blocks that have been read stay as they are until ReleaseHeld.
  explicit BlockReader(BlockPool& pool, bool holds = false);

  // Notes how far each thread has written. ReadNext stops there, so a busy thread cannot keep the
  // reader going, and every record that it reads was written before this call returned.
  void MarkEnds();

  // Reads on, to the end of a block or until the visitor pauses. Returns false when nothing was
  // left.
  bool ReadNext(events::RecordVisitor& visitor);

  // Calls `visit(slot, block, words_read)` for each block in use of which something has been read.
  template <class Visitor>
  void ForEachPosition(Visitor visit) const {
    for (const Position& position : blocks_) {
      if (position.block == nullptr || position.read == 0) continue;
      visit(pool_.slots.NumberOf(position.block), *position.block, position.read);
    }
    for (const uint32_t slot : held_) {
      const auto& block = *static_cast<const events::Block*>(pool_.slots.SlotAt(slot));
      if (block.taken_ticks != 0) visit(slot, block, events::kBlockWords);
    }
  }
  // Calls `visit(thread)` for the running threads that have a block, until it returns false. The
  // thread that took its block last comes first.
  template <class Visitor>
  void ForEachThread(Visitor visit) const {
    for (auto position = blocks_.rbegin(); position != blocks_.rend(); ++position) {
      if (position->block != nullptr && !position->sealed && !visit(position->block->thread))
        return;
    }
  }
  bool holds_too_many() const { return held_.size() > pool_.slots.slot_count() / 8; }
  // Zeroes the held blocks, and frees them.
  void ReleaseHeld();

 private:
  struct Position {
    events::Block* block;  // null once read to its end
    size_t read = 0;       // in words, as is the next
    size_t written = 0;
    bool sealed = false;
  };

  void Release(uint32_t slot);

  BlockPool& pool_;
  const bool holds_;
  events::RecordReader records_;
  std::vector<Position> blocks_;  // in the order published, so each thread's are in order
  size_t next_ = 0;
  std::vector<void*> published_;
  std::vector<uint32_t> held_;  // slots
};

}  // namespace gpuscope::runtime
