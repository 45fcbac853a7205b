// Finds the steps that take far longer than their load accounts for.
//
// A step's load is its arguments, and the time that its kernels usually take with their grids. The
// second needs no scopes. Its time is fitted to those over the latest steps.
#pragma once

#include <cstdint>
#include <vector>

#include "core/base/trigger_rules.h"
#include "core/model/load_fit.h"
#include "runtime/flight/slow/step_cutter.h"

namespace gpuscope::runtime {

class SlowStepWatch {
 public:
  struct SlowStep : format::Interval {
    uint32_t thread = 0;
    int64_t working_ns = 0;  // its time, less that in which the program had no work
    int64_t expected_ns = 0;
    int64_t limit_ns = 0;
  };

  SlowStepWatch(base::SlowStepRule rule, size_t budget_bytes);

  // Call for each batch. `open` holds the open scopes.
  std::vector<SlowStep> Check(const format::Records& batch, const format::Records& open,
                              const Watermarks& watermarks);

  // Whether there was GPU work, but too few steps.
  bool JudgedNothing() const { return has_gpu_work_ && steps_at_fit_ == 0; }
  uint64_t overflows() const { return cutter_.overflows(); }

 private:
  size_t Remember(const CutStep& step, double time_ns, int64_t usual_rest_ns);
  void Refit();
  bool FollowsLastRequest(const CutStep& step);
  bool HasUnknownLoad(size_t row) const;
  double ExpectedNs(size_t row) const;

  const base::SlowStepRule rule_;
  StepCutter cutter_;
  UsualTimes usual_rest_;  // of a step beside its GPU work, by the kernel before it
  // The latest steps, as a ring. The first column is the usual time of a step with those kernels.
  std::vector<double> times_ns_, usual_work_ns_;
  std::vector<model::LoadColumn> columns_{1};
  std::vector<uint32_t> keys_{0};  // by column; 0 for one that has no argument
  uint64_t steps_seen_ = 0, steps_at_fit_ = 0, last_freeing_step_ = 0;
  bool has_gpu_work_ = false;
  model::LoadFit fit_;
  std::vector<double> known_until_;  // by column: the largest load whose cost the fit can tell
  double noise_ns_ = 0;
  double ordinary_until_ns_ = 0;  // of the first column
  double least_work_ns_ = 0;      // a tenth of the steps have no more
  uint32_t usual_first_kernel_ = 0;
  int votes_ = 0;  // for that kernel
};

}  // namespace gpuscope::runtime
