// How did step time and memory change over the run? Each curve has a bounded number of points, and
// among them are its extremes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {

// Of each of this many stretches, a long curve keeps the lowest and the highest point.
inline constexpr size_t kCurveStretches = 300;

struct StepPoint {
  uint32_t position = 0;  // in Steps::all
  int64_t start_ns = 0;   // from the start of the trace
  int64_t duration_ns = 0;
  bool warm_up = false;
};

// Of whole steps.
struct StepCurve {
  uint32_t process = 0;
  std::string name;
  uint64_t count = 0;
  std::vector<StepPoint> points;
  // Of the steady ones:
  int64_t median_ns = 0;
  int64_t slowest_ns = 0;
  int64_t outlier_above_ns = 0;
  uint64_t outlier_count = 0;
  std::vector<StepPoint> outliers;  // the slowest few, slowest first
};

StepCurve FollowSteps(const AnalysisContext& context);

// Times count from the start of the trace.
struct MemoryCurve {
  uint32_t process = 0;
  uint32_t device = format::kNoId;
  std::string name;  // of the one kind or allocator that it shows; empty for all of the device
  int64_t until_ns = 0;
  bool thinned = false;
  DeviceLevels levels;
};

MemoryCurve CurveOfDevice(const AnalysisContext& context, const MemoryLevels& levels,
                          uint32_t device);
MemoryCurve CurveOfGrowth(const AnalysisContext& context, const MemoryLevels& levels,
                          GrowingMemory memory);

}  // namespace gpuscope::analysis
