#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "analysis/summary.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/place_notes.h"
#include "cli/step_suggestion.h"
#include "report/json_report.h"
#include "report/text_report.h"
#include "symbols/symbolizer.h"

namespace gpuscope::cli {

int Report(const ReportOptions& options) {
  analysis::SummaryBuilder builder(options.step);
  analysis::GroupingBuilder groups(options.by.value_or(""));
  symbols::Symbolizer symbolizer;
  base::Suggestion other_step(options.step);
  const absl::Status status =
      ForEachTrace(options.inputs, [&](const std::string& file, model::Trace&& trace) {
        symbolizer.Resolve(trace);
        builder.Add(file, trace);
        if (options.by) groups.Add(trace);
        SuggestStep(options.step, trace, other_step);
      });
  if (!status.ok()) return Fail(status);
  analysis::Summary summary = std::move(builder).Finish();
  if (options.by) {
    absl::StatusOr<analysis::Grouping> grouping = groups.Finish();
    if (!grouping.ok()) {
      return Fail(absl::NotFoundError(
          absl::StrCat("--by ", *options.by, ": ", grouping.status().message())));
    }
    summary.grouping = *std::move(grouping);
  }
  if (!options.step.empty() && absl::c_none_of(summary.processes, [](const auto& process) {
        return process.steps.count > 0;
      })) {
    return Fail(absl::NotFoundError("--step " + options.step + ": no scope has that name or path" +
                                    other_step.Text()));
  }
  return Print(options.json ? report::JsonReport(summary)
                            : report::TextReport(summary, PlaceNotes(summary, symbolizer)));
}

}  // namespace gpuscope::cli
