// Walks the calling thread's stack with libunwind.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"

namespace gpuscope::runtime {

struct RawFrame {
  uintptr_t return_address;
  const uintptr_t* slot;  // where the stack holds it; null if that is not known
};

struct AddressRange {
  bool Contains(uintptr_t address) const { return address - start < bytes; }

  uintptr_t start = 0;
  size_t bytes = 0;
};

// Fills in the frames that lie above `anchor`, innermost first, and returns how many. A frame in
// `last` ends the stack. It takes a lock of libunwind's, so it must not overlap a fork.
size_t Unwind(const void* anchor, AddressRange last, absl::Span<RawFrame> frames);

// While Unwind steps out of a frame on this thread, an address in that frame's code; otherwise 0.
uintptr_t& AddressBeingUnwound();

}  // namespace gpuscope::runtime
