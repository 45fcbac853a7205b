// Builds the curves of step time and of memory over a run. A curve has a bounded number of points,
// and keeps its extremes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {

// A long curve is divided into this many buckets, and keeps the lowest, the highest and the last
// point of each.
inline constexpr size_t kCurveBuckets = 300;

struct StepPoint {
  uint32_t position = 0;  // in Steps::all
  int64_t start_ns = 0;   // from the start of the trace
  int64_t duration_ns = 0;
  bool warm_up = false;
};

// Has only the steps that are whole.
struct StepCurve {
  uint32_t process = 0;
  std::string name;
  uint64_t count = 0;
  std::vector<StepPoint> points;
  // Over the steady steps:
  int64_t median_ns = 0;
  int64_t slowest_ns = 0;
  int64_t outlier_above_ns = 0;
  uint64_t outlier_count = 0;
  std::vector<StepPoint> outliers;  // the slowest few, slowest first
};

StepCurve CurveOfSteps(const AnalysisContext& context);

// Times count from the start of the trace.
struct MemoryCurve {
  uint32_t process = 0;
  uint32_t device = format::kNoId;
  std::string name;  // of the one category shown; empty for the whole device
  int64_t until_ns = 0;
  bool downsampled = false;
  DeviceLevels levels;
};

MemoryCurve CurveOfDevice(const AnalysisContext& context, const MemoryLevels& levels,
                          uint32_t device);
MemoryCurve CurveOfGrowth(const AnalysisContext& context, const MemoryLevels& levels,
                          GrowingMemory memory);

struct CounterCurve {
  struct Point {
    int64_t time_ns = 0;  // from the start of the trace
    double value = 0;
  };

  uint32_t process = 0;
  std::string name;
  int64_t until_ns = 0;
  std::vector<Point> points;
};

// In order of name.
std::vector<CounterCurve> CurvesOfCounters(const AnalysisContext& context);

}  // namespace gpuscope::analysis
