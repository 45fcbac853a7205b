// Which GPU do the others wait for?
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/collectives/log.h"
#include "tools/analysis/context.h"

namespace gpuscope::analysis {

using Gpu = std::pair<uint32_t, uint32_t>;  // which of the traces, and a device in it

// Says whether numbers are above zero by more than chance would make them.
class Evidence {
 public:
  void Add(double value);
  // The more GPUs are suspected, the likelier that one looks late by chance.
  bool Convinces(size_t suspects) const;

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

// How one GPU kept time with the others, where they met: in collectives, or at the ends of steps.
struct Punctuality {
  bool IsRegularlyLate(size_t suspects) const {
    return by_meeting.Convinces(suspects) || by_step.Convinces(suspects);
  }

  uint64_t meetings = 0;
  uint64_t times_last = 0;
  int64_t waited_ns = 0;       // for the last to come
  int64_t cost_ns = 0;         // how long it kept a typical other from computing, less the reverse
  int64_t largest_ns = 0;      // the largest part of that
  int64_t largest_end_ns = 0;  // when that wait ended, on this GPU's clock
  int64_t span_ns = 0;         // from the first meeting to the last
  Evidence by_meeting, by_step;
};
using Punctualities = absl::btree_map<Gpu, Punctuality>;

// A collective's kernel runs until the last rank has come, so the last has the shortest. Only
// durations are compared, and the clocks need not agree.
Punctualities CompareCollectives(const std::vector<collectives::Team>& teams);

// For devices of one process that run the same kernels side by side: how much longer one computes.
Punctualities CompareDevicesInSteps(const AnalysisContext& context);

// The position in Steps::all of the step that launched an operation, or kNoRow.
uint32_t StepOf(const AnalysisContext& context, size_t operation);

}  // namespace gpuscope::analysis
