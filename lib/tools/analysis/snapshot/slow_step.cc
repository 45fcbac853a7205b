#include "tools/analysis/snapshot/slow_step.h"

#include "tools/analysis/breakdown/part_gain.h"
#include "tools/analysis/intervals.h"

namespace gpuscope::analysis {

// The library's step runs from the end of one step's GPU work to the end of the next, so it need
// not be exactly one of the trace's. Of those that it touches, the one that lost the most is taken.
std::optional<std::pair<SlowRun, Finding>> ExplainTriggeringStep(const Pricer& pricer) {
  constexpr size_t kMaxCandidates = 64;
  const AnalysisContext& context = pricer.context;
  const pb::Snapshot& trigger = context.trace.state.snapshot();
  const format::Interval time{format::ValidTime(trigger.scope_start_ns()),
                              format::ValidTime(trigger.scope_duration_ns())};
  StepExplainer explainer(context);
  if (explainer.loads.steady.size() < 2) return std::nullopt;
  std::vector<std::pair<int64_t, uint32_t>> candidates;
  for (uint32_t step = 0; step < context.steps.all.size(); ++step) {
    const int64_t ns = OverlapNs(context.steps.all[step].time, time);
    if (ns > 0) candidates.emplace_back(-ns, step);
  }
  absl::c_sort(candidates);
  candidates.resize(std::min(candidates.size(), kMaxCandidates));
  uint32_t slowest = model::kNoRow;
  SlowStep slow;
  for (const auto& [negated_ns, step] : candidates) {
    SlowStep other = explainer.Explain(step, /*beyond_load=*/true);
    other.ns = std::min(other.ns, -negated_ns);
    if (other.ns > slow.ns) std::tie(slowest, slow) = std::pair(step, std::move(other));
  }
  if (slowest == model::kNoRow) return std::nullopt;
  Finding finding(FindingKind::kSlowStep, evidence::SlowSteps{slow.cause, slow.time.duration_ns,
                                                              slow.time.duration_ns - slow.ns});
  finding.count = 1;
  finding.worst = slow.time;
  if (slow.cause.kind != SlowCause::Kind::kOffCpu) {
    finding.scope = slow.cause.part.scope;
    finding.stack = slow.cause.part.stack;
  }
  finding.gain = PriceSlowParts(pricer, {{slow.time, slow.cause.part, slow.ns}}).gain;
  return std::pair(explainer.CompareAtEqualLoad(slowest), std::move(finding));
}

}  // namespace gpuscope::analysis
