// Finds the CUDA memory that backs each block of a program's own allocator.
#pragma once

#include <cstdint>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::analysis {

struct Backing {
  pb::MemoryKind kind = pb::MEMORY_UNKNOWN;  // unknown if it was not allocated in the trace
  uint32_t device = format::kNoId;
};

// By row of records.memory. Only the entries of MEMORY_TRACKED events are filled in.
std::vector<Backing> FindBackings(const model::Trace& trace);

}  // namespace gpuscope::analysis
