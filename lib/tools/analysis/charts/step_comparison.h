// Draws one step twice: as it was recorded, and as a replay predicts it after a fix.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/charts/bars.h"
#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

struct DrawnLane {
  std::string label;
  uint32_t device = format::kNoId;  // kNoId for a host thread
  std::vector<Bar> bars;            // a blamed one is changed by the fix
};

// Times count from the start of the step. It shows all that runs meanwhile, so a host that is ahead
// of the GPU is at work on later steps.
struct StepDrawing {
  int64_t length_ns = 0;
  // The time of the critical path's tasks, whether their lanes are drawn or not.
  int64_t critical_host_ns = 0;
  int64_t critical_gpu_ns = 0;
  std::vector<DrawnLane> lanes;  // threads, then streams by device
  size_t lanes_left_out = 0;
};

struct StepComparison {
  enum class Extent : uint8_t { kStep, kPrologue, kRun, kSlice };

  // Of both drawings together, however much happened in the step.
  static constexpr size_t kMaxBars = 1200;

  Extent extent = Extent::kStep;
  uint32_t step = model::kNoRow;
  uint32_t last_step = model::kNoRow;  // see TypicalSpan
  StepDrawing recorded;
  StepDrawing predicted;
  int64_t mean_gain_ns = 0;  // of all steps, with this trace replayed alone
  std::vector<std::string> names;
};

// Empty if the edit makes no step shorter.
std::optional<StepComparison> CompareStep(const Pricer& pricer, const replay::Edit& edit);

}  // namespace gpuscope::analysis
