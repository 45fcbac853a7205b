#include "tools/analysis/steps/steps.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "tools/analysis/steps/choice.h"
#include "tools/analysis/steps/launches.h"
#include "tools/analysis/steps/phases.h"
#include "tools/analysis/steps/tiling.h"
#include "tools/analysis/steps/unmarked.h"
#include "tools/analysis/steps/warm_up.h"

namespace gpuscope::analysis {
namespace {

Steps StepsOf(const model::Trace& trace, Candidate chosen) {
  Steps steps;
  if (!chosen.empty()) steps.origin = std::move(chosen.origin);
  steps.all = std::move(chosen.steps);
  steps.typical_gap_ns = chosen.typical_gap_ns;
  steps.lacks_launches = LacksLaunchCalls(trace);
  TileSteps(trace, steps);
  FindPhases(trace, steps);
  FindSteadyTime(trace, steps);
  return steps;
}

}  // namespace

uint32_t Steps::OfOperation(const model::Trace& trace, size_t operation) const {
  if (!lacks_launches) {
    const uint32_t call = trace.operation_call[operation];
    return call == model::kNoRow ? model::kNoRow : call_step[call];
  }
  const int64_t start_ns = trace.records.operations[operation].start_ns;
  const auto next = absl::c_partition_point(
      all, [&](const Step& step) { return step.host.start_ns <= start_ns; });
  if (next == all.begin() || (next == all.end() && start_ns >= all.back().host.end_ns())) {
    return model::kNoRow;
  }
  return static_cast<uint32_t>(next - all.begin() - 1);
}

Steps FindSteps(const model::Trace& trace, absl::string_view name) {
  return StepsOf(trace, name.empty() ? ChooseSteps(trace) : ChooseNamedSteps(trace, name));
}

Steps FindUnmarkedSteps(const model::Trace& trace) {
  return StepsOf(trace, FindUnmarkedLoop(trace, ListLaunches(trace)));
}

}  // namespace gpuscope::analysis
