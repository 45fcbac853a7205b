// What an edit gains, with a range.
#pragma once

#include <array>
#include <cstdint>

#include "tools/replay/schedule.h"

namespace gpuscope::replay {

// Each is negative for an edit that slows the program down.
struct Gain {
  double step_ns = 0;  // off the mean step
  double run_ns = 0;   // off all steady time
  // The share of steady time that is gained, without the first step. Any change to the host's code
  // moves the start of a pipeline once, which is no fault of the loop.
  double recurring_share = 0;
};

Gain GainOf(const Graph& graph, const Schedule& before, const Schedule& after);

struct Estimate {
  int64_t ns = 0;
  int64_t low_ns = 0;
  int64_t high_ns = 0;
};

struct Prediction {
  // Extends the ranges to take in another way of making the change.
  void Include(const Gain& gain);
  Estimate StepAfter() const {
    return {step_ns - per_step.ns, step_ns - per_step.high_ns, step_ns - per_step.low_ns};
  }

  int64_t step_ns = 0;  // the mean steady step before the edit, or the run if it has none
  Estimate per_step;    // the gain
  Estimate total;       // the gain over all steady time
  bool has_steps = false;
};

// `gains` is by outlook.
Prediction Predict(const Graph& graph, const std::array<Gain, kOutlooks>& gains);
Prediction Predict(const Graph& graph, const Schedule& before, const Edit& edit);

// For a loss of time that was measured, where no replay covers it. The range reaches down to zero.
Prediction AtMost(int64_t lost_ns, int64_t steady_ns, int64_t step_ns, bool has_steps);

// Saturates, and gives 0 for a value that is not a number.
int64_t RoundNs(double ns);

}  // namespace gpuscope::replay
