// Turns a code object and an instruction into a function and a line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/events/stack_rows.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/os/mapping.h"
#include "runtime/stacks/python/interpreter.h"

namespace gpuscope::runtime::python {

// An instruction of a code object that is running.
struct Instruction {
  uintptr_t code_address;
  const char* code;  // the object, or a copy of it
  int64_t index;     // in units of two bytes
};

// Names are copied and the line is worked out on first sight, since the code may be freed before
// the flusher comes. Fixed in size and lock-free; what it forgets is only worked out again.
class Locations {
 public:
  Locations(size_t bytes, NameRegistry& registry);

  // Empty if the code object cannot be read. The frame's module is 0 if the registry is full.
  template <class Memory>
  std::optional<events::Frame> Find(const Interpreter& python, const Instruction& at,
                                    Memory& memory);

 private:
  struct Entry;

  template <class Memory>
  std::optional<events::Frame> Add(const Interpreter& python, const Instruction& at, Memory& memory,
                                   uint64_t key);
  absl::Span<Entry> Candidates(uint64_t key);

  Mapping memory_;
  NameRegistry& registry_;
};

}  // namespace gpuscope::runtime::python
