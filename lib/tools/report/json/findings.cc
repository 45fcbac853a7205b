// JSON for the findings.
#include "tools/report/finding_wording.h"
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

using analysis::Finding;

}  // namespace

Json StepTimesJson(const std::optional<replay::Prediction>& prediction) {
  if (!prediction) return {};
  const replay::Estimate after = prediction->StepAfter();
  return {{"unit", prediction->has_steps ? "step" : "run"},
          {"before_ns", prediction->step_ns},
          {"after_ns", after.ns},
          {"low_ns", after.low_ns},
          {"high_ns", after.high_ns}};
}

Json FindingsJson(const std::vector<Finding>& findings) {
  return List(findings, [](const Finding& finding) {
    const FindingWording wording = DescribeFinding(finding);
    const std::optional<replay::Prediction>& gain = finding.gain;
    return Json{{"id", finding.id},
                {"kind", Text(analysis::FindingKindName(finding.kind))},
                {"scope", Text(finding.scope)},
                {"count", finding.count},
                {"gain_ns", OrNull(finding.gain_ns())},
                {"gain_low_ns", gain ? Json(gain->total.low_ns) : Json()},
                {"gain_high_ns", gain ? Json(gain->total.high_ns) : Json()},
                {"gain_per_step_ns", gain ? Json(gain->per_step.ns) : Json()},
                {"step", StepTimesJson(gain)},
                {"message", Text(wording.message)},
                {"advice", Text(wording.advice)},
                {"stack", StackJson(finding.stack)},
                {"process", finding.process},
                {"other_processes", finding.other_processes}};
  });
}

}  // namespace gpuscope::report
