#include "runtime/stacks/known_stacks.h"

#include <algorithm>
#include <atomic>

#include "absl/base/attributes.h"
#include "absl/hash/hash.h"
#include "core/base/clock.h"
#include "runtime/stacks/loaded_modules.h"

namespace gpuscope::runtime {
namespace {

// How many entries a lookup probes. Call sites in one function share a key, so this is also how
// many of them can be cached.
constexpr size_t kCandidates = 64;

struct Slot {
  uint32_t distance_bytes;  // above the anchor
  uint32_t low_bits;        // of the return address
};

uint64_t KeyOf(const void* anchor, uint64_t variant) { return absl::HashOf(anchor, variant) | 1; }

// If the stack is not the expected one, the word may be one that a sanitizer guards.
ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS ABSL_ATTRIBUTE_NO_SANITIZE_THREAD uintptr_t
WordAt(const void* anchor, uint32_t distance_bytes) {
  return *reinterpret_cast<const uintptr_t*>(reinterpret_cast<uintptr_t>(anchor) + distance_bytes);
}

uint32_t LowBitsAt(const void* anchor, uint32_t distance_bytes) {
  return static_cast<uint32_t>(WordAt(anchor, distance_bytes));
}

uint64_t FingerprintOf(const void* anchor, const Slot* slots, const StackModules& modules) {
  uint64_t fingerprint = 0;
  for (const StackModules::Module& module : absl::MakeSpan(modules.modules, modules.count)) {
    const uintptr_t call = WordAt(anchor, slots[module.frame].distance_bytes) - 1;
    fingerprint = fingerprint * 31 + ModuleFingerprint(call, module.build_id_offset);
  }
  return fingerprint;
}

}  // namespace

// All zero while unused.
struct KnownStacks::Entry {
  std::atomic<uint64_t> key;
  std::atomic<uint64_t> seen_ticks;
  std::atomic<bool> busy;  // guards the rest, and changes of the key
  uint16_t depth;
  uint32_t id;
  uint64_t fingerprint;
  StackModules modules;
  Slot slots[kMaxStackFrames];

  bool TryLock() { return !busy.exchange(true, std::memory_order_acquire); }
  void Unlock() { busy.store(false, std::memory_order_release); }

  // Compares from the innermost frame out: each match shows that the next frame exists, and so is
  // safe to read.
  bool Matches(const void* anchor) const {
    return std::all_of(slots, slots + depth,
                       [&](Slot slot) {
                         return LowBitsAt(anchor, slot.distance_bytes) == slot.low_bits;
                       }) &&
           FingerprintOf(anchor, slots, modules) == fingerprint;
  }
};

KnownStacks::KnownStacks(size_t bytes) : memory_(std::max(bytes, kCandidates * sizeof(Entry))) {}

KnownStacks::Entry& KnownStacks::Candidate(uint64_t key, size_t attempt) {
  const size_t count = memory_.size() / sizeof(Entry);
  return reinterpret_cast<Entry*>(memory_.data())[(key / 2 + attempt) % count];
}

uint32_t KnownStacks::Find(const void* anchor, uint64_t variant) {
  const uint64_t key = KeyOf(anchor, variant);
  for (size_t attempt = 0; attempt < kCandidates; ++attempt) {
    Entry& entry = Candidate(key, attempt);
    const uint64_t held = entry.key.load(std::memory_order_relaxed);
    if (held == 0) break;
    if (held != key || !entry.TryLock()) continue;
    const uint32_t id = entry.key == key && entry.Matches(anchor) ? entry.id : 0;
    entry.Unlock();
    if (id == 0) continue;
    entry.seen_ticks.store(base::Ticks(), std::memory_order_relaxed);
    return id;
  }
  return 0;
}

void KnownStacks::Add(const void* anchor, uint64_t variant, absl::Span<const RawFrame> frames,
                      const StackModules& modules, uint32_t id) {
  if (modules.count > StackModules::kMaxCount) return;
  // A larger gap means that the stack continues in other memory, as under a signal handler. Such a
  // stack is not safe to read again, so it is not cached.
  constexpr uintptr_t kMaxFrameBytes = 1 << 20;
  Slot slots[kMaxStackFrames];
  uint16_t depth = 0;
  uintptr_t below_bytes = 0;
  for (const RawFrame& frame : frames.subspan(0, kMaxStackFrames)) {
    const uintptr_t bytes =
        reinterpret_cast<uintptr_t>(frame.slot) - reinterpret_cast<uintptr_t>(anchor);
    if (bytes - below_bytes > kMaxFrameBytes) return;
    below_bytes = bytes;
    const auto distance_bytes = static_cast<uint32_t>(bytes);
    slots[depth++] = {distance_bytes, LowBitsAt(anchor, distance_bytes)};
  }
  const uint64_t key = KeyOf(anchor, variant);
  Entry* oldest = &Candidate(key, 0);
  for (size_t attempt = 1; attempt < kCandidates && oldest->seen_ticks != 0; ++attempt) {
    Entry& entry = Candidate(key, attempt);
    if (entry.seen_ticks < oldest->seen_ticks) oldest = &entry;
  }
  if (!oldest->TryLock()) return;
  oldest->key = key;
  oldest->seen_ticks = base::Ticks();
  oldest->depth = depth;
  oldest->id = id;
  oldest->modules = modules;
  oldest->fingerprint = FingerprintOf(anchor, slots, modules);
  std::copy_n(slots, depth, oldest->slots);
  oldest->Unlock();
}

}  // namespace gpuscope::runtime
