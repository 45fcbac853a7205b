// Turns a code object and an instruction into a function and a line.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/base/attributes.h"
#include "absl/base/casts.h"
#include "core/events/stack_rows.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/os/mapping.h"
#include "runtime/stacks/python/code_object.h"

namespace gpuscope::runtime::python {

// Names are copied and the line is worked out on first sight, since the code may be freed before
// the flusher comes. Fixed in size and lock-free; what it forgets is only worked out again.
class Locations {
 public:
  Locations(size_t bytes, NameRegistry& registry);

  // `fields` is as for CodeObject. `instruction` counts units of two bytes. Returns false if the
  // code object cannot be read. The frame's module is 0 if the registry is full.
  template <class Memory>
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool Find(const Layout& layout, uintptr_t address,
                                         const char* fields, int64_t instruction, Memory& memory,
                                         events::Frame& frame) {
    const CodeObject code(layout, address, fields, memory);
    constexpr auto kRelaxed = std::memory_order_relaxed;
    const uint64_t key = code.Key(instruction);
    for (const Entry& entry : Candidates(key)) {
      if (entry.tag.load(kRelaxed) != TagOf(key)) continue;
      const uint64_t bits = entry.frame.load(kRelaxed);
      frame = absl::bit_cast<events::Frame>(bits);
      if (code.Fingerprint(key, entry.table_bytes.load(kRelaxed)) ==
          (entry.check.load(kRelaxed) ^ bits)) {
        return true;
      }
    }
    return Add(CodeObject(layout, address, fields, memory), instruction, frame);
  }

 private:
  // All zero while unused. Threads may write an entry at once: a mixture fails the check.
  struct Entry {
    std::atomic<uint32_t> tag;
    std::atomic<uint32_t> table_bytes;
    std::atomic<uint64_t> frame;
    std::atomic<uint64_t> check;  // the fingerprint, xor the frame
  };
  static constexpr size_t kWays = 4;

  static uint32_t TagOf(uint64_t key) { return static_cast<uint32_t>(key) | 1; }
  absl::Span<Entry> Candidates(uint64_t key) const {
    return {reinterpret_cast<Entry*>(memory_.data()) + ((key >> 32) * starts_ >> 32), kWays};
  }

  template <class Memory>
  bool Add(const CodeObject<Memory>& code, int64_t instruction, events::Frame& frame);

  const Mapping memory_;
  const size_t starts_;  // the entries at which candidates can start
  NameRegistry& registry_;
};

}  // namespace gpuscope::runtime::python
