// Builds a small timeline of what the host and the GPU did around one occurrence of a fault
// that has no fix to replay, such as a hang.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/analysis/charts/bars.h"
#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

struct Lane {
  enum class Side : uint8_t { kThread, kSecondThread, kDevice, kOtherDevices };

  std::string label;
  Side side = Side::kThread;
  std::vector<Bar> bars;
};

// Has a bounded size, however much happened in the window.
struct Timeline {
  format::Interval window;
  format::Interval occurrence;
  uint32_t step = model::kNoRow;
  uint32_t thread = format::kNoId;
  // Another thread, if the device was idle waiting for its launches for over a tenth of the
  // occurrence. Of several such threads, the one that it waited for longest.
  uint32_t second_thread = format::kNoId;
  uint32_t device = format::kNoId;
  std::vector<Lane> lanes;  // in order of their sides
  std::vector<Bar> idle;    // of the device; named by their causes
  size_t lanes_left_out = 0;
  std::vector<std::string> names;
};

Timeline BuildTimeline(const AnalysisContext& context, const Occurrence& occurrence);

}  // namespace gpuscope::analysis
