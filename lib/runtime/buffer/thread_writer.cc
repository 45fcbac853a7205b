#include "runtime/buffer/thread_writer.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <new>
#include <utility>

namespace gpuscope::runtime {
namespace {

uint64_t CountDrop(BlockPool& pool) {
  pool.losses.Add(base::Loss::kHostBufferFull);
  return 0;
}

// A chain of extents with room for `bytes`, or null if the pool has too few blocks.
Extent* AcquireExtents(SlotPool& slots, size_t bytes) {
  Extent* first = nullptr;
  for (size_t held = 0; held < bytes; held += sizeof first->bytes) {
    void* const slot = slots.Acquire();
    if (slot == nullptr) {
      while (first != nullptr) slots.Release(std::exchange(first, first->next));
      return nullptr;
    }
    auto* const extent = new (slot) Extent;
    extent->next = std::exchange(first, extent);
  }
  return first;
}

}  // namespace

bool ThreadWriter::MakeRoom(BlockPool& pool, size_t words) {
  if (block_ != nullptr && block_->cursor.limit - block_->cursor.next >= std::ptrdiff_t(words)) {
    return true;
  }
  void* const slot = pool.slots.Acquire();
  if (slot == nullptr) return false;
  auto* const block = new (slot) Block;
  block->cursor = {block->words, block->words + kBlockWords - kReserveWords};
  block->sealed.store(false, std::memory_order_relaxed);
  block->thread_exited = false;
  if (block_ == nullptr) {
    block->thread = static_cast<uint32_t>(syscall(SYS_gettid));
  } else {
    block->thread = block_->thread;
    // Sealed first, so that a flusher which sees the new block also sees all of the old.
    block_->sealed.store(true, std::memory_order_release);
  }
  pool.slots.Publish(block);
  block_ = block;
  return true;
}

uint64_t ThreadWriter::Append(uint64_t first_word, uint64_t second_word) {
  uint64_t* const next = block_->cursor.next;
  next[0] = first_word;
  next[1] = second_word;
  __atomic_store_n(&block_->cursor.next, next + 2, __ATOMIC_RELEASE);
  return second_word;
}

uint64_t ThreadWriter::WriteBegin(BlockPool& pool, uint32_t name_id) {
  if (!MakeRoom(pool, 2)) return CountDrop(pool);
  return Append(uint64_t{name_id} << 8 | kBegin, base::Ticks());
}

void ThreadWriter::WriteEnd(BlockPool& pool, Tag tag, uint64_t token) {
  const uint64_t ticks = base::Ticks();
  if (MakeRoom(pool, 2) ||
      (block_ != nullptr && block_->words + kBlockWords - block_->cursor.next >= 2)) {
    Append(token << 8 | tag, ticks);
  } else {
    pool.losses.Add(base::Loss::kScopeEndLost);
  }
}

uint64_t ThreadWriter::WriteEvent(BlockPool& pool, Event& event) {
  size_t bytes = 0;
  if (!Serialize(event, [&](const void*, size_t size) { bytes += size; })) {
    pool.losses.Add(base::Loss::kTextTruncated);
  }
  if (bytes > kLongEventBytes) return WriteLongEvent(pool, event, bytes);
  const size_t words = 1 + (bytes + 7) / 8;
  if (!MakeRoom(pool, words)) return CountDrop(pool);
  uint64_t* const next = block_->cursor.next;
  next[0] = bytes << 8 | kEvent;
  event.ticks = base::Ticks();
  Serialize(event,
            [out = reinterpret_cast<char*>(next + 1)](const void* data, size_t size) mutable {
              out = std::copy_n(static_cast<const char*>(data), size, out);
            });
  __atomic_store_n(&block_->cursor.next, next + words, __ATOMIC_RELEASE);
  return event.ticks;
}

uint64_t ThreadWriter::WriteLongEvent(BlockPool& pool, Event& event, size_t bytes) {
  Extent* const first = MakeRoom(pool, 2) ? AcquireExtents(pool.slots, bytes) : nullptr;
  if (first == nullptr) return CountDrop(pool);
  event.ticks = base::Ticks();
  Serialize(event, [extent = first, used = size_t{0}](const void* data, size_t size) mutable {
    for (absl::string_view rest(static_cast<const char*>(data), size); !rest.empty();) {
      if (used == sizeof extent->bytes) {
        extent = extent->next;
        used = 0;
      }
      const size_t copied = rest.copy(extent->bytes + used, sizeof extent->bytes - used);
      used += copied;
      rest.remove_prefix(copied);
    }
  });
  Append(bytes << 8 | kLongEvent, reinterpret_cast<uintptr_t>(first));
  return event.ticks;
}

void ThreadWriter::Retire() {
  if (block_ == nullptr) return;
  block_->thread_name[0] = '\0';
  prctl(PR_GET_NAME, block_->thread_name);
  block_->thread_exited = true;
  std::exchange(block_, nullptr)->sealed.store(true, std::memory_order_release);
}

}  // namespace gpuscope::runtime
