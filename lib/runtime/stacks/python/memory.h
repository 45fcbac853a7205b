// Three ways to read the interpreter's objects, for three degrees of trust in their addresses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/types/span.h"

namespace gpuscope::runtime::python {

template <class Value>
Value FieldAt(const char* object, size_t offset) {
  Value value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

// For the calling thread's own frames, which cannot change while it is in a CUDA call.
struct TrustedMemory {
  static const char* View(uintptr_t address, size_t /*bytes*/) {
    if (address == 0) __builtin_unreachable();  // which spares the callers their tests
    return reinterpret_cast<const char*>(address);
  }
};

// Likewise, until the layout has been seen to fit the build. View gives null for a bad address.
struct CheckedMemory {
  static const char* View(uintptr_t address, size_t bytes);
};

// For another thread's frames, which may be freed at any moment. The kernel makes the copies, so a
// bad address gives null and no fault. Only for a file thread.
class CopiedMemory {
 public:
  // The copies go into `buffer`, and last as long as this object. View fails once it is full.
  explicit CopiedMemory(absl::Span<char> buffer);
  CopiedMemory(const CopiedMemory&) = delete;
  CopiedMemory& operator=(const CopiedMemory&) = delete;
  ~CopiedMemory();

  const char* View(uintptr_t address, size_t bytes);

 private:
  struct Copy {
    uintptr_t address = 0;
    absl::Span<char> bytes;
  };
  static constexpr size_t kRecentCopies = 64;

  const long fd_;
  absl::Span<char> unused_;
  Copy recent_[kRecentCopies];
};

}  // namespace gpuscope::runtime::python
