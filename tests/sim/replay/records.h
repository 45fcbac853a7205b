// Turns the contents of a Kineto file back into CUPTI records.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "replay/kineto_file.h"

namespace sim {

struct Replayed {
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  std::function<void()> publish;
};

// Whether the event came from a CUPTI record.
bool IsReplayable(const Fields& event);

// Devices, contexts and streams come first, with no times; the rest is in order of ending.
// The records point at names in `file`. Throws std::runtime_error on a malformed time.
std::vector<Replayed> MakeRecords(const KinetoFile& file);

}  // namespace sim
