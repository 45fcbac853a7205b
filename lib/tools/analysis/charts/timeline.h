// Builds a small timeline of what the host and the GPU did around one occurrence of a fault.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

enum class BarKind : uint8_t {
  kScope,
  kCall,
  kBlockingCall,
  kKernel,
  kCopy,
  kCommunication,
  kIdle
};

// One event, or a run of events too brief to draw apart, which takes the name of the longest. A bar
// may reach beyond the window.
struct Bar : format::Interval {
  uint32_t name = 0;  // in Timeline::names; for idle time, its cause
  BarKind kind = BarKind::kScope;
  bool blamed = false;
  uint64_t count = 1;
  int64_t covered_ns = 0;  // the sum of the events' durations
};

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
  int64_t idle_ns = 0;  // within the occurrence
  uint32_t step = model::kNoRow;
  uint32_t thread = format::kNoId;
  // Another thread, if the device was idle waiting for its launches for over a tenth of the
  // occurrence. Of several such threads, the one that it waited for longest.
  uint32_t second_thread = format::kNoId;
  uint32_t device = format::kNoId;
  std::vector<Lane> lanes;  // in order of their sides
  std::vector<Bar> idle;    // of the device
  size_t lanes_left_out = 0;
  std::vector<std::string> names;
};

Timeline BuildTimeline(const AnalysisContext& context, const Occurrence& occurrence);

}  // namespace gpuscope::analysis
