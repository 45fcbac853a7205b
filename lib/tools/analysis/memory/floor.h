// Finds the floor of a category of memory: its level without the allocations that come and go with
// the load.
#pragma once

#include <cstdint>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/memory/levels.h"
#include "tools/analysis/memory/periods.h"

namespace gpuscope::analysis {

struct Floor {
  // At the start of each period. The last ones are left out if what was allocated by then is too
  // young to tell from the load, and all are if that is so for most of them.
  Levels levels;
  // The rows of records.memory that were allocated during the periods, and are still live at their
  // end, in time order. The first `old_survivors` have outlived the load's allocations.
  std::vector<uint32_t> survivors;
  size_t old_survivors = 0;
};

// Parallel to levels.categories.
std::vector<Floor> FindFloors(const model::Trace& trace, const MemoryLevels& levels,
                              const Periods& periods);

}  // namespace gpuscope::analysis
