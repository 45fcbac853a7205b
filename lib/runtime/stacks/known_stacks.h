// Recognises a call stack without unwinding it. If a thread's stack pointer is where it was before,
// and the same return addresses lie in the same slots, the call path is the same. The
// stack is also the same unless one of its modules has been replaced.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "runtime/os/mapping.h"
#include "runtime/stacks/modules.h"
#include "runtime/stacks/unwinder.h"

namespace gpuscope::runtime {

using events::kMaxStackFrames;

// Fixed in size, and no thread waits for another. The least recently seen stacks are forgotten.
class KnownStacks {
 public:
  explicit KnownStacks(size_t bytes);

  // `anchor` is an address in the caller's frame. Only stacks added with the same `anchor` and
  // `variant`, a number of the caller's choice, are compared. Returns the id that the stack was
  // added with, or 0.
  uint32_t Find(const void* anchor, uint64_t variant);
  void Add(const void* anchor, uint64_t variant, absl::Span<const RawFrame> frames,
           const StackModules& modules, uint32_t id);

 private:
  struct Entry;

  Entry& Candidate(uint64_t key, size_t attempt);

  Mapping memory_;
};

}  // namespace gpuscope::runtime
