// The lines of the text report's heading that describe a process's steps.
#include "core/base/text.h"
#include "tools/report/plural.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using base::FormatDuration;

std::string DescribeSteps(const analysis::StepSummary& steps) {
  if (steps.steady_ns == 0) return "";
  // Without warm-up steps, warm-up is mentioned only if it is over 2% of steady time.
  const std::string warm_up =
      steps.warm_up > 0 ? StrCat(", after ", CountWithNoun(steps.warm_up, "warm-up step"))
      : steps.warm_up_ns > steps.steady_ns / 50
          ? StrCat(", after ", FormatDuration(steps.warm_up_ns), " of warm-up")
          : "";
  if (steps.count == 0)
    return StrCat("  No steps were found. Steady time is ", FormatDuration(steps.steady_ns),
                  warm_up, ".");
  const uint64_t steady = steps.count - steps.warm_up;
  return StrCat("  ", CountWithNoun(steady, "steady step"), ", marked by \"", steps.name, "\"",
                steps.p50_ns ? StrCat(": ", FormatDuration(*steps.p50_ns),
                                      steady == 1 ? "" : " each at the median")
                             : "",
                warm_up, ".");
}

}  // namespace

std::string StepsText(const analysis::StepSummary& steps) {
  return steps.steady_ns == 0 ? "" : Wrapped(DescribeSteps(steps), 4);
}

}  // namespace gpuscope::report
