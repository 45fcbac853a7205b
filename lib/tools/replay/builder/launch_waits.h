// Finds the calls that queue work and also block: copies that wait for themselves, launches under
// CUDA_LAUNCH_BLOCKING, and launches that find their stream's queue full. No record says that they
// block, so the times decide.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/model/interval_set.h"
#include "tools/replay/builder/queues.h"

namespace gpuscope::replay {

class LaunchWaits {
 public:
  explicit LaunchWaits(WindowBuild& build);

  // Splits the call if it blocked. Call this as its first operation is queued, in order of time.
  // `ahead` is the task that this operation had to wait for on the GPU, or kNoTask.
  void Split(uint32_t call, Queue& queue, uint32_t ahead);
  // Adds the limit of the queue to the launches that did not meet it, since an edit may let the
  // host run further ahead.
  void Finish();

 private:
  bool BlocksOnItsWork(const Call& call) const;
  void SplitOnFullQueue(uint32_t position, Queue& queue);

  WindowBuild& build_;
  const bool launches_block_;
  const model::IntervalSet full_queue_;  // as CUPTI reported it
  size_t deepest_queue_ = 0;
  std::vector<std::pair<uint32_t, uint32_t>> queue_limits_;  // from an operation to a launch
};

}  // namespace gpuscope::replay
