// Turns code addresses into a module (the executable or a library) and an offset, which stay
// meaningful after the module is unloaded.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "core/events/stack_rows.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/stacks/unwinder.h"

namespace gpuscope::runtime {

// The modules of a stack that could be unloaded, each known by one of its frames.
struct StackModules {
  struct Module {
    uint16_t frame;
    uint16_t build_id_offset;
  };
  static constexpr size_t kMaxCount = 24;

  Module modules[kMaxCount];
  uint32_t count = 0;  // over kMaxCount if some are not listed
};

// Fills in `frames`, which is as long as `raw`, and returns how many come before the first that
// lies in no module. Beyond such code, which has no unwind tables, the callers are only guesses.
// Allocates nothing.
size_t PlaceInModules(absl::Span<const RawFrame> raw, NameRegistry& registry, events::Frame* frames,
                      StackModules& unloadable);

}  // namespace gpuscope::runtime
