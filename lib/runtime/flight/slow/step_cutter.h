// Cuts a stream of batches into steps, each with its time and its load.
//
// A step is the launches of one thread within a scope that is named as a step, or else from one of
// its waits for the GPU to the next. It lasts from the end of the GPU work before it to the end of
// its own, so a scheduler that runs a step ahead of the GPU is still charged for the right step.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/buffer/watermarks.h"
#include "runtime/flight/slow/pending_rows.h"

namespace gpuscope::runtime {

struct CutStep : format::Interval {
  int64_t WorkingNs() const { return duration_ns - waiting_ns; }

  uint32_t thread = 0;
  int64_t waiting_ns = 0;  // in which the program is known to have had no work
  // The pause before its first kernel, if nothing says whether the program had work then.
  int64_t unexplained_pause_ns = 0;
  int64_t freeing_ns = 0;             // in calls that free memory, and so wait for the whole device
  int64_t busy_ns = 0, usual_ns = 0;  // sums, as in PendingWork
  int64_t previous_usual_ns = 0;      // of the thread's step before
  uint32_t first_kernel = 0;
  uint32_t previous_kernel = 0;  // the last of the step before, unless a scope marks the steps
  Loads loads;
};

class StepCutter {
 public:
  explicit StepCutter(size_t budget_bytes) : pending_(budget_bytes) {}

  // Returns the steps that are now complete, in order. Those that may lack records are left out.
  std::vector<CutStep> Add(const format::Records& batch, const format::Records& open,
                           const Watermarks& watermarks);
  // How often the rows that wait for CUPTI's records outgrew the budget, and were dropped.
  uint64_t overflows() const { return overflows_; }

 private:
  // One thread's loop.
  struct Lane {
    CutStep step;
    uint32_t launches = 0;
    uint32_t last_kernel = 0;
    int64_t gpu_end_ns = 0, kernels_end_ns = 0;
    format::Interval mark;          // the scope that holds the step; empty if none does
    int64_t counted_until_ns = -1;  // scopes that began by then have given the step their loads
    bool has_waited = false;
    bool has_kernels_in_flight = false;  // its last wait left some running
  };
  // A lane's scopes, for one round.
  struct ScopeCursor {
    ScopesOfThread all;
    size_t next = 0;
    std::vector<const PendingScope*> open;  // outermost first
  };

  void AddLaunch(const PendingCall& call, const PendingWork& work, ScopeCursor& scopes, Lane& lane);
  void AddPause(const PendingCall& call, const ScopeCursor& scopes, Lane& lane) const;
  static void AddLoads(const PendingCall& call, const ScopeCursor& scopes, Lane& lane);
  void EndStep(Lane& lane);
  void ForgetOldLanes(int64_t cut_ns);

  PendingRows pending_;
  absl::flat_hash_map<uint32_t, Lane> lanes_;             // by thread
  absl::flat_hash_map<uint32_t, int64_t> device_end_ns_;  // of the work launched so far
  model::IntervalSet ranges_, scheduling_;                // for one round
  std::vector<CutStep> steps_;
  int64_t incomplete_until_ns_ = 0;
  uint64_t overflows_ = 0;
};

}  // namespace gpuscope::runtime
