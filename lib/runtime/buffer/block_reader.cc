#include "runtime/buffer/block_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gpuscope::runtime {
namespace {

absl::string_view NameIn(const char (&name)[kThreadNameBytes]) {
  return {name, strnlen(name, kThreadNameBytes)};
}

}  // namespace

void BlockReader::MarkEnds() {
  blocks_.erase(std::remove_if(blocks_.begin(), blocks_.end(),
                               [](const Position& position) { return position.block == nullptr; }),
                blocks_.end());
  published_.clear();
  slots_.TakePublished(published_);
  for (void* slot : published_) blocks_.push_back({static_cast<Block*>(slot)});
  for (Position& position : blocks_) {
    // In this order: a sealed block's cursor is final.
    position.sealed = position.block->sealed.load(std::memory_order_acquire);
    position.written = __atomic_load_n(&position.block->cursor.next, __ATOMIC_ACQUIRE);
  }
  next_ = 0;
}

bool BlockReader::ReadNext(RecordVisitor& visitor) {
  while (next_ < blocks_.size()) {
    Position& position = blocks_[next_++];
    if (position.read == position.written && !position.sealed) continue;
    const Block& block = *position.block;
    visitor.OnThread(block.thread);
    ReadRecords(position.read == nullptr ? block.words : position.read, position.written, visitor);
    position.read = position.written;
    if (position.sealed) {
      if (block.thread_exited) visitor.OnThreadExit(NameIn(block.thread_name));
      slots_.Release(std::exchange(position.block, nullptr));
    }
    return true;
  }
  return false;
}

void BlockReader::ReadRecords(const uint64_t* word, const uint64_t* end, RecordVisitor& visitor) {
  while (end - word >= 2) {
    const auto tag = static_cast<Tag>(word[0]);
    const uint64_t operand = word[0] >> 8;
    size_t words = 2;
    switch (tag) {
      case kBegin:
        visitor.OnBegin(static_cast<uint32_t>(operand), word[1]);
        break;
      case kEnd:
      case kPop:
      case kRangeEnd:
        visitor.OnEnd(tag, operand, word[1]);
        break;
      case kEvent:
        words = 1 + (operand + 7) / 8;
        if (words > static_cast<size_t>(end - word)) return;
        visitor.OnEvent(EventView({reinterpret_cast<const char*>(word + 1), operand}));
        break;
      case kLongEvent:
        visitor.OnEvent(EventView(GatherAndFree(reinterpret_cast<Extent*>(word[1]), operand)));
        break;
    }
    word += words;
  }
}

absl::string_view BlockReader::GatherAndFree(Extent* extent, size_t bytes) {
  long_event_.clear();
  while (slots_.Owns(extent)) {
    long_event_.append(extent->bytes, std::min(sizeof extent->bytes, bytes - long_event_.size()));
    slots_.Release(std::exchange(extent, extent->next));
  }
  return long_event_;
}

}  // namespace gpuscope::runtime
