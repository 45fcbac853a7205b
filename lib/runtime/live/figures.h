// What gpuscope::Stats and the metrics file show. gpuscope/stats.h explains the members.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/left_out.h"
#include "gpuscope/stats.h"
#include "runtime/live/buckets.h"

namespace gpuscope::runtime {

// A total since the scope was first measured, not only over the window.
struct RunningTotal {
  uint64_t count = 0;
  int64_t ns = 0;
  BucketCounts buckets{};
};

struct ScopeFigures : ScopeStats {
  RunningTotal all_host, all_gpu;
};

struct DeviceFigures : DeviceStats {
  int64_t all_busy_ns = 0;
};

// The figures that need launches joined with their work. They are computed only once asked for.
struct WindowFigures {
  int64_t from_ns = 0;  // trace time
  int64_t until_ns = 0;
  int64_t traced_ns = 0;
  std::vector<ScopeFigures> scopes;  // by path; also those that did not run in the window
  std::map<uint32_t, DeviceFigures> devices;
  LossStats skipped;
};

// What the program says of itself through Counter, TrackAlloc and TrackFree.
struct ProgramFigures {
  std::map<std::string, double> counters;
  uint64_t overflow_updates = 0;                  // of counters that found no room
  std::map<std::string, uint64_t> tracked_bytes;  // live, by allocator
  bool tracked_incomplete = false;
};

// The figures that are kept even if nobody has asked for any.
struct Gauges {
  int64_t trace_minus_monotonic_ns = 0;
  std::string cupti_problem;
  bool misses_allocations = false;
  base::DetailSet left_out;
  std::map<uint32_t, DeviceStats> devices;
  std::vector<LossStats> losses;
};

struct Figures {
  LiveStats::State state = LiveStats::State::kStarting;
  std::string note;
  int64_t window_ns = 0;
  int64_t age_ns = 0;
  std::vector<ScopeFigures> scopes;
  std::vector<DeviceFigures> devices;
  std::vector<LossStats> losses;
  bool knows_allocations = true;
};

// `gauges` and `window` are each null until the first has been published.
Figures Combine(const Gauges* gauges, const WindowFigures* window, int64_t monotonic_ns);

}  // namespace gpuscope::runtime
