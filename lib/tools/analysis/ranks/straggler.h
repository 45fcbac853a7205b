// Measures how late each GPU is, relative to the GPUs that it works with.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/collectives/log.h"
#include "tools/analysis/context.h"

namespace gpuscope::analysis {

using GpuId = std::pair<uint32_t, uint32_t>;  // the index of the trace, and a device in it

// Tests whether a series of values is above zero by more than chance would explain.
class SignificanceTest {
 public:
  void Add(double value);
  // The more GPUs are tested, the likelier it is that one looks late by chance, so the threshold
  // rises with `gpu_count`.
  bool IsSignificant(size_t gpu_count) const;

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

// How late one GPU was, over all its comparisons with others: in collectives, or at the ends of
// steps.
struct Lateness {
  bool IsRegularlyLate(size_t gpu_count) const {
    return by_comparison.IsSignificant(gpu_count) || by_step.IsSignificant(gpu_count);
  }

  uint64_t comparisons = 0;
  uint64_t times_last = 0;
  int64_t waited_ns = 0;  // for the last GPU to arrive
  // How long this GPU kept the median other GPU from computing, less how long it was itself kept
  // from computing.
  int64_t cost_ns = 0;
  int64_t largest_ns = 0;      // the largest cost of one comparison
  int64_t largest_end_ns = 0;  // when that wait ended, on this GPU's clock
  int64_t span_ns = 0;         // the time that the comparisons cover
  // The second sums the lateness within each step. It catches a GPU that is late for only one of
  // the many collectives in a step.
  SignificanceTest by_comparison, by_step;
};
using LatenessByGpu = absl::btree_map<GpuId, Lateness>;

// A collective's kernel runs until the last rank has arrived, so the last rank has the shortest
// kernel. With 9, 9 and 1 ms, the third rank kept the others waiting for 8 ms. Only durations are
// compared, so the clocks need not agree.
LatenessByGpu CompareCollectives(const std::vector<collectives::Team>& teams);

// Compares how long the devices of one process compute in each steady step, if they run the same
// kernels side by side.
LatenessByGpu CompareDevicesInSteps(const AnalysisContext& context);

// The position in Steps::all of the step that launched an operation, or kNoRow.
uint32_t StepOf(const AnalysisContext& context, size_t operation);

}  // namespace gpuscope::analysis
