#include "runtime/buffer/thread_writer.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <new>
#include <utility>

namespace gpuscope::runtime {
namespace {

uint64_t CountDrop(BlockPool& pool) {
  pool.losses.Add(base::Loss::kHostBufferFull);
  return 0;
}

// The first slot of a chain of extents with room for `bytes`; 0 if the pool has too few blocks.
uint32_t AcquireExtents(SlotPool& slots, size_t bytes) {
  uint32_t first = 0;
  for (size_t held = 0; held < bytes; held += sizeof(events::Extent::bytes)) {
    void* const slot = slots.Acquire();
    if (slot == nullptr) {
      while (first != 0) {
        auto* const extent = static_cast<events::Extent*>(slots.SlotAt(first));
        first = static_cast<uint32_t>(extent->next_slot);
        slots.Release(extent);
      }
      return 0;
    }
    auto* const extent = new (slot) events::Extent;
    extent->zero = 0;
    extent->next_slot = std::exchange(first, slots.NumberOf(slot));
  }
  return first;
}

}  // namespace

// Makes `slot`, unless it is null, this thread's block.
bool ThreadWriter::MoveTo(BlockPool& pool, void* slot, size_t room_words) {
  if (slot == nullptr) return false;
  auto* const block = new (slot) events::Block;
  block->sealed.store(false, std::memory_order_relaxed);
  block->thread_exited = 0;
  block->thread_name[0] = '\0';
  if (block_ == nullptr) {
    block->thread = static_cast<uint32_t>(syscall(SYS_gettid));
    prctl(PR_GET_NAME, block->thread_name);
  } else {
    block->thread = block_->thread;
    // Sealed first, so that a flusher which sees the new block also sees all of the old.
    block_->sealed.store(true, std::memory_order_release);
  }
  __atomic_store_n(&block->taken_ticks, base::Ticks(), __ATOMIC_RELEASE);
  cursor_ = &pool.CursorOf(block);
  *cursor_ = {block->words, block->words + room_words};
  pool.slots.Publish(block);
  block_ = block;
  return true;
}

bool ThreadWriter::MakeRoom(BlockPool& pool, size_t words) {
  return (block_ != nullptr && cursor_->limit - cursor_->next >= std::ptrdiff_t(words)) ||
         MoveTo(pool, pool.slots.Acquire(), events::kBlockWords - events::kReserveWords);
}

uint64_t ThreadWriter::Append(uint64_t first_word, uint64_t second_word) {
  cursor_->next[1] = second_word;
  Commit(*cursor_, first_word, 2);
  return second_word;
}

uint64_t ThreadWriter::WriteBegin(BlockPool& pool, uint32_t name_id) {
  if (!MakeRoom(pool, 2)) return CountDrop(pool);
  return Append(uint64_t{name_id} << 8 | events::kBegin, base::Ticks());
}

void ThreadWriter::WriteEnd(BlockPool& pool, events::Tag tag, uint64_t token) {
  const uint64_t ticks = base::Ticks();
  // A block from the pool's reserve has no room for anything else.
  if (MakeRoom(pool, 2) ||
      (block_ != nullptr && block_->words + events::kBlockWords - cursor_->next >= 2) ||
      MoveTo(pool, pool.slots.AcquireReserve(), 0)) {
    Append(token << 8 | tag, ticks);
  } else {
    pool.losses.Add(base::Loss::kScopeEndLost);
  }
}

uint64_t ThreadWriter::WriteEvent(BlockPool& pool, events::Event& event) {
  size_t bytes = 0;
  if (!events::Serialize(event, pool.max_event_text_bytes,
                         [&](const void*, size_t size) { bytes += size; })) {
    pool.losses.Add(base::Loss::kTextTruncated);
  }
  if (bytes > kLongEventBytes) return WriteLongEvent(pool, event, bytes);
  const size_t words = 1 + (bytes + 7) / 8;
  if (!MakeRoom(pool, words)) return CountDrop(pool);
  event.ticks = base::Ticks();
  events::Serialize(
      event, pool.max_event_text_bytes,
      [out = reinterpret_cast<char*>(cursor_->next + 1)](const void* data, size_t size) mutable {
        out = std::copy_n(static_cast<const char*>(data), size, out);
      });
  Commit(*cursor_, bytes << 8 | events::kEvent, words);
  return event.ticks;
}

uint64_t ThreadWriter::WriteLongEvent(BlockPool& pool, events::Event& event, size_t bytes) {
  const uint32_t first = MakeRoom(pool, 2) ? AcquireExtents(pool.slots, bytes) : 0;
  if (first == 0) return CountDrop(pool);
  event.ticks = base::Ticks();
  events::Serialize(
      event, pool.max_event_text_bytes,
      [&pool, extent = static_cast<events::Extent*>(pool.slots.SlotAt(first)), used = size_t{0}](
          const void* data, size_t size) mutable {
        for (absl::string_view rest(static_cast<const char*>(data), size); !rest.empty();) {
          if (used == sizeof extent->bytes) {
            extent = static_cast<events::Extent*>(
                pool.slots.SlotAt(static_cast<uint32_t>(extent->next_slot)));
            used = 0;
          }
          const size_t copied = rest.copy(extent->bytes + used, sizeof extent->bytes - used);
          used += copied;
          rest.remove_prefix(copied);
        }
      });
  Append(bytes << 8 | events::kLongEvent, first);
  return event.ticks;
}

void ThreadWriter::Retire() {
  // A fork wipes the cursor, and the block is then the parent's.
  if (block_ == nullptr || std::exchange(cursor_, nullptr)->next == nullptr) return;
  prctl(PR_GET_NAME, block_->thread_name);
  block_->thread_exited = 1;
  std::exchange(block_, nullptr)->sealed.store(true, std::memory_order_release);
}

}  // namespace gpuscope::runtime
