// The text form of `gpuscope whatif`.
#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_replace.h"
#include "core/model/names.h"
#include "tools/report/gain_wording.h"
#include "tools/report/kernel_names.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"
#include "tools/report/whatif_report.h"

namespace gpuscope::report {

std::string WhatIfText(const analysis::Summary& summary, const analysis::WhatIf& whatif) {
  using absl::StrCat;
  constexpr size_t kMaxPathRows = 8;
  const analysis::ProcessSummary& process = summary.processes[whatif.process];
  const replay::Prediction& prediction = whatif.prediction;
  const int64_t gain_ns = prediction.per_step.ns;
  std::string text =
      Wrapped(model::ProcessName(process.state.process()), 4) + StepsText(process.steps);
  text += SectionHeading("Prediction");
  text += Wrapped(
      StrCat(prediction.has_steps ? "  A step" : "  The run", " would take ",
             EstimateText(prediction.StepAfter()), ", in place of ",
             base::FormatDuration(prediction.step_ns), ": ",
             Percent(std::abs(gain_ns), prediction.step_ns), gain_ns < 0 ? " more." : " less."),
      2);
  text += SectionHeading("Assumptions");
  for (const std::string& line : Assumptions(summary, whatif)) text += Wrapped("  " + line, 4);
  const auto cells = [](const analysis::CriticalPart& part) {
    const std::string name =
        part.name.empty() ? absl::StrReplaceAll(PartKindName(part.kind), {{"_", " "}})
        : part.kind == analysis::CriticalPart::Kind::kCopy ? part.name
                                                           : BriefKernelName(part.name);
    return Cells{StrCat(name, part.scope.empty() ? "" : " in ", part.scope),
                 base::FormatDuration(part.ns), absl::StrFormat("%.1f%%", 100 * part.share)};
  };
  const auto visible = static_cast<size_t>(
      absl::c_count_if(whatif.critical_path, [](const auto& part) { return part.share >= 0.005; }));
  return text + Table({"Critical path afterwards", "time", "share"}, whatif.critical_path,
                      std::clamp(visible, size_t{1}, kMaxPathRows), cells);
}

}  // namespace gpuscope::report
