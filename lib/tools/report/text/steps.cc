// The lines of the text report's heading that describe a process's steps.
#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "core/base/text.h"
#include "tools/report/kernel_names.h"
#include "tools/report/plural.h"
#include "tools/report/step_wording.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using base::FormatDuration;

// Without warm-up steps, warm-up is mentioned only if it is over 2% of steady time.
std::string DescribeWarmUp(const analysis::StepSummary& steps) {
  static constexpr absl::string_view kEvidence[] = {"named as such", "loading code",
                                                    "allocating memory", "building graphs",
                                                    "first use of kernels"};
  if (steps.warm_up == 0 && steps.warm_up_ns <= steps.steady_ns / 50) return "";
  if (!steps.warm_up_evidence)
    return StrCat(", after ", FormatDuration(steps.warm_up_ns), " of other work");
  return StrCat(", after ",
                steps.warm_up > 0 ? CountWithNoun(steps.warm_up, "warm-up step")
                                  : StrCat(FormatDuration(steps.warm_up_ns), " of warm-up"),
                " (", kEvidence[static_cast<size_t>(*steps.warm_up_evidence)], ")");
}

std::string DescribeMedian(std::optional<int64_t> p50_ns, uint64_t count) {
  return p50_ns ? StrCat(": ", FormatDuration(*p50_ns), count == 1 ? "" : " each at the median")
                : "";
}

std::string DescribeSteps(const analysis::StepSummary& steps) {
  if (steps.count == 0) {
    return StrCat("  No steps were found. Steady time is ", FormatDuration(steps.steady_ns),
                  DescribeWarmUp(steps), ".");
  }
  const uint64_t steady = steps.count - steps.warm_up;
  return StrCat("  ", CountWithNoun(steady, "steady step"), ", ", StepMark(steps.origin),
                DescribeMedian(steps.p50_ns, steady), DescribeWarmUp(steps), ". ",
                StepReason(steps.origin, steps.count),
                steps.waiting_ns == 0
                    ? ""
                    : StrCat(" ", FormatDuration(steps.waiting_ns), " with no work is left out."));
}

std::string DescribePhases(const std::vector<analysis::PhaseSummary>& phases) {
  constexpr size_t kMaxPhaseLines = 4;
  constexpr size_t kPhaseColumns = 32;
  if (phases.size() < 2) return "";
  std::vector<std::string> names;
  names.reserve(phases.size());
  for (const analysis::PhaseSummary& phase : phases) names.push_back(phase.name);
  const auto short_names = ShortKernelNames(names, kPhaseColumns);
  std::string text;
  for (size_t i = 0; i < std::min(phases.size(), kMaxPhaseLines); ++i) {
    const analysis::PhaseSummary& phase = phases[i];
    text += Wrapped(StrCat("  Phase ", i + 1, ", ",
                           absl::StripTrailingAsciiWhitespace(short_names.at(phase.name)),
                           ", takes ", FormatDuration(phase.total_ns),
                           phase.count == 0 ? " before the first step"
                                            : StrCat(" in ", CountWithNoun(phase.count, "step")),
                           phase.count > 1 ? DescribeMedian(phase.p50_ns, phase.count) : "", "."),
                    4);
  }
  return text + MoreRowsNote(phases.size(), kMaxPhaseLines);
}

}  // namespace

std::string StepsText(const analysis::StepSummary& steps) {
  return steps.steady_ns == 0 ? ""
                              : Wrapped(DescribeSteps(steps), 4) + DescribePhases(steps.phases);
}

}  // namespace gpuscope::report
