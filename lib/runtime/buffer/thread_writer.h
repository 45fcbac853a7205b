// Appends one thread's records to its block.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/base/clock.h"
#include "core/events/block.h"
#include "core/events/event.h"
#include "runtime/buffer/block_pool.h"

namespace gpuscope::runtime {

// Longer events go into Extents: one that did not fit would waste much of a block.
inline constexpr size_t kLongEventBytes = 1024;

// Completes the record at the cursor, whose other words are written. The first word comes last, so
// that a crash file never shows a part of a record.
inline void Commit(gpuscope_cursor& cursor, uint64_t first_word, size_t words) {
  uint64_t* const next = cursor.next;
  __atomic_store_n(next, first_word, __ATOMIC_RELEASE);
  __atomic_store_n(&cursor.next, next + words, __ATOMIC_RELEASE);
}

// The fast path for the commonest event, whose only text is its name. Returns the event's ticks, or
// 0 if it has other text or arguments, is too long, or does not fit in the block.
inline uint64_t TryAppendEvent(gpuscope_cursor& cursor, const events::Event& event) {
  const size_t bytes = sizeof(events::EventHeader) + event.name.size();
  const size_t words = 1 + (bytes + 7) / 8;
  uint64_t* const next = cursor.next;
  if (!event.file.empty() || !event.arguments.empty() || bytes > kLongEventBytes ||
      cursor.limit - next < static_cast<std::ptrdiff_t>(words)) {
    return 0;
  }
  events::EventHeader header = event;
  header.name_bytes = static_cast<uint32_t>(event.name.size());
  header.ticks = base::Ticks();
  auto* const out = reinterpret_cast<char*>(next + 1);
  std::memcpy(out, &header, sizeof header);
  std::copy(event.name.begin(), event.name.end(), out + sizeof header);
  Commit(cursor, bytes << 8 | events::kEvent, words);
  return header.ticks;
}

// Used by one thread only. Once it has a block, no method locks, allocates or enters the kernel.
// Records that find no room are counted in the pool's losses. Trivial to construct and destroy, so
// that it can be thread-local at no cost.
class ThreadWriter {
 public:
  // Each returns the record's ticks, or 0 if it was dropped.
  uint64_t WriteBegin(BlockPool& pool, uint32_t name_id);
  uint64_t WriteEvent(BlockPool& pool, events::Event& event);

  // Writes a kEnd, kPop or kRangeEnd record, in a reserve if need be.
  void WriteEnd(BlockPool& pool, events::Tag tag, uint64_t token);

  // Hands the block over for good, as the thread exits.
  void Retire();

  // Null until the first record.
  gpuscope_cursor* cursor() const { return cursor_; }

 private:
  bool MoveTo(BlockPool& pool, void* slot, size_t room_words);
  bool MakeRoom(BlockPool& pool, size_t words);
  uint64_t Append(uint64_t first_word, uint64_t second_word);
  uint64_t WriteLongEvent(BlockPool& pool, events::Event& event, size_t bytes);

  events::Block* block_ = nullptr;
  gpuscope_cursor* cursor_ = nullptr;  // block_'s
};

}  // namespace gpuscope::runtime
