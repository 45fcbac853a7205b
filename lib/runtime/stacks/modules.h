// Turns code addresses into a module (the executable or a library) and an offset, which stay
// meaningful after the module is unloaded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/stacks/unwinder.h"

namespace gpuscope::runtime {

struct Frame {
  uint32_t module;  // in the registry
  uint32_t offset;
};

// These two take the loader's lock, so they must not overlap a fork. Neither allocates.

// Changes whenever a module is unloaded.
uint64_t UnloadCount();

// Fills in `frames`, which is as long as `raw`, and returns how many come before the first that
// lies in no module. Beyond such code, which has no unwind tables, the callers are only guesses.
size_t PlaceInModules(absl::Span<const RawFrame> raw, NameRegistry& registry, Frame* frames);

// For the flusher: what a trace says of a module in the registry.
std::string ModulePath(const NameRegistry::Entry& module);
std::string ModuleBuildId(const NameRegistry::Entry& module);

}  // namespace gpuscope::runtime
