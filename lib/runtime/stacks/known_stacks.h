// Recognises a stack without unwinding it. A thread that is as deep in its stack as it was before,
// and has the same return addresses in the same slots, has come the same way.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "runtime/os/mapping.h"
#include "runtime/stacks/unwinder.h"

namespace gpuscope::runtime {

inline constexpr size_t kMaxStackFrames = 64;

// Fixed in size, and no thread waits for another. The least recently seen stacks are forgotten.
class KnownStacks {
 public:
  explicit KnownStacks(size_t bytes);

  // `anchor` is an address in the caller's frame. Only stacks added with the same `anchor` and
  // `circumstances` are compared. Returns the id that the stack was added with, or 0.
  uint32_t Find(const void* anchor, uint64_t circumstances);
  void Add(const void* anchor, uint64_t circumstances, absl::Span<const RawFrame> frames,
           uint32_t id);

 private:
  struct Entry;

  Entry& Candidate(uint64_t key, size_t attempt);

  Mapping memory_;
};

}  // namespace gpuscope::runtime
