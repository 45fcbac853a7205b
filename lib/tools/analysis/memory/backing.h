// In which memory do the blocks of a program's own allocator lie?
#pragma once

#include <cstdint>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::analysis {

struct Backing {
  pb::MemoryKind kind = pb::MEMORY_UNKNOWN;  // unknown if it was not allocated in the trace
  uint32_t device = format::kNoId;
};

// By row of records.memory. It means something only for tracked events.
std::vector<Backing> FindBackings(const model::Trace& trace);

}  // namespace gpuscope::analysis
