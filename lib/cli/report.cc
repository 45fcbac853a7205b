#include <filesystem>
#include <map>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/functional/bind_front.h"
#include "absl/strings/str_cat.h"
#include "analysis/pictures.h"
#include "analysis/summary.h"
#include "cli/commands.h"
#include "cli/html_file.h"
#include "cli/inputs.h"
#include "cli/place_notes.h"
#include "cli/step_suggestion.h"
#include "html/pages.h"
#include "import/traces.h"
#include "model/cut.h"
#include "report/json_report.h"
#include "report/text_report.h"
#include "symbols/symbolizer.h"

namespace gpuscope::cli {
namespace {

// A finding that rests on several traces is known only when they have all gone from memory, so the
// one that it is about is read again. A pipe cannot be, and such a finding goes without a picture.
void DrawLateFindings(const ReportOptions& options, const analysis::Summary& summary,
                      const std::vector<model::Window>& windows, analysis::Pictures& pictures) {
  std::map<uint32_t, std::vector<const analysis::Finding*>> by_process;
  for (const analysis::Finding& finding :
       absl::MakeConstSpan(summary.findings).subspan(0, analysis::Pictures::kMostFindings)) {
    if (finding.worst && finding.worst->thread == format::kNoId && !pictures.Of(finding)) {
      by_process[finding.process].push_back(&finding);
    }
  }
  for (const auto& [process, findings] : by_process) {
    const analysis::ProcessSummary& wanted = summary.processes[process];
    if (std::error_code error; !std::filesystem::is_regular_file(wanted.file, error)) continue;
    const bool cuts = !options.inputs.from.empty() || !options.inputs.to.empty();
    import::Progress progress;
    model::Excerpt excerpt{windows[process]};
    absl::StatusOr<std::vector<model::Trace>> traces =
        import::LoadTraces(wanted.file, progress, cuts ? &excerpt : nullptr);
    if (!traces.ok()) continue;
    const auto trace = absl::c_find_if(*traces, [&](const model::Trace& one) {
      return one.state.process().pid() == wanted.state.process().pid();
    });
    if (trace == traces->end()) continue;
    if (cuts) model::CutTrace(*trace, windows[process]);
    const analysis::Subject subject(*trace, process, options.step);
    for (const analysis::Finding* finding : findings) pictures.AddTimeline(subject, *finding);
  }
}

}  // namespace

int Report(const ReportOptions& options) {
  HtmlFile page(options.html_file);
  if (const absl::Status status = page.Open(options.json ? "--json" : ""); !status.ok()) {
    return Fail(status);
  }
  analysis::Pictures pictures;
  std::vector<model::Window> windows;  // by trace
  analysis::SummaryBuilder::Observer draw;
  if (page.wanted()) draw = absl::bind_front(&analysis::Pictures::Add, &pictures);
  analysis::SummaryBuilder builder(options.step);
  analysis::GroupingBuilder groups(options.by.value_or(""));
  symbols::Symbolizer symbolizer;
  base::Suggestion other_step(options.step);
  const absl::Status status =
      ForEachTrace(options.inputs, [&](const std::string& file, model::Trace&& trace) {
        symbolizer.Resolve(trace);
        builder.Add(file, trace, draw);
        windows.push_back(trace.window);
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
  const std::vector<std::string> notes = PlaceNotes(summary, symbolizer);
  if (page.wanted()) DrawLateFindings(options, summary, windows, pictures);
  const absl::Status written =
      page.Write([&] { return html::ReportPage(summary, pictures, notes); });
  if (!written.ok()) return Fail(written);
  if (page.takes_stdout()) return 0;
  return Print(options.json ? report::JsonReport(summary) : report::TextReport(summary, notes));
}

}  // namespace gpuscope::cli
