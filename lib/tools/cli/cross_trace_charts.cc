#include "tools/cli/cross_trace_charts.h"

#include <filesystem>
#include <functional>
#include <map>
#include <utility>

#include "tools/analysis/ranks/fixes.h"
#include "tools/import/cut.h"
#include "tools/import/traces.h"

namespace gpuscope::cli {
namespace {

// Row numbers may differ in a trace that is reloaded.
bool HasOccurrenceWithoutRows(const analysis::Finding& finding) {
  return finding.worst && finding.worst->call == model::kNoRow &&
         finding.worst->scope == model::kNoRow;
}

// What the fix changes in the finding's own process. Empty if that is nothing, or is not known.
replay::Edit KeptEditOf(const analysis::Finding& finding, const analysis::FixLog& fixes) {
  analysis::JobReplays::Change change;
  fixes.AddFix(finding, change);
  return std::move(change.edits[finding.process]);
}

// The same, for the graph of the reloaded trace.
replay::Edit EditToDraw(const analysis::Finding& finding, const analysis::FixLog& fixes,
                        const replay::Graph& graph) {
  if (finding.kind == analysis::FindingKind::kExposedCommunication)
    return analysis::RemoveCommunication(graph, 1);
  const replay::Graph* const kept = fixes.jobs().GraphOf(finding.process);
  const bool is_same = kept != nullptr && kept->tasks.size() == graph.tasks.size();
  return is_same ? KeptEditOf(finding, fixes) : replay::Edit();
}

}  // namespace

void CrossTraceCharts::Add(model::Trace&& trace) {
  windows_.push_back(trace.window);
  last_.emplace(std::move(trace));
}

std::optional<model::Trace> CrossTraceCharts::TakeOrReload(const analysis::Summary& summary,
                                                           uint32_t process) {
  if (process + 1 == windows_.size()) return std::move(last_);
  last_.reset();
  const analysis::ProcessSummary& wanted = summary.processes[process];
  if (std::error_code error; !std::filesystem::is_regular_file(wanted.file, error)) {
    return std::nullopt;
  }
  const bool is_cut = !options_.inputs.from.empty() || !options_.inputs.to.empty();
  import::Progress progress;
  import::PartialRead partial_read{windows_[process]};
  absl::StatusOr<std::vector<model::Trace>> traces =
      import::LoadTraces(wanted.file, progress, is_cut ? &partial_read : nullptr);
  if (!traces.ok()) return std::nullopt;
  for (model::Trace& trace : *traces) {
    if (trace.state.process().pid() != wanted.state.process().pid()) continue;
    if (is_cut) import::CutTrace(trace, windows_[process]);
    return std::move(trace);
  }
  return std::nullopt;
}

void CrossTraceCharts::Draw(const analysis::Summary& summary, const analysis::FixLog& fixes,
                            analysis::ChartData& charts) && {
  // In reverse order, so that the last trace is freed before another is loaded.
  std::map<uint32_t, std::vector<const analysis::Finding*>, std::greater<>> by_process;
  for (const analysis::Finding& finding :
       absl::MakeConstSpan(summary.findings).subspan(0, analysis::ChartData::kMaxFindings)) {
    if (charts.Of(finding) != nullptr) continue;
    if (finding.kind == analysis::FindingKind::kExposedCommunication ||
        HasOccurrenceWithoutRows(finding) || !KeptEditOf(finding, fixes).empty()) {
      by_process[finding.process].push_back(&finding);
    }
  }
  for (const auto& [process, findings] : by_process) {
    const std::optional<model::Trace> trace = TakeOrReload(summary, process);
    if (!trace) continue;
    const analysis::AnalysisContext context(*trace, process, options_.step);
    const analysis::Pricer pricer(context);
    for (const analysis::Finding* finding : findings) {
      const replay::Edit edit = EditToDraw(*finding, fixes, pricer.graph);
      if (!edit.empty() && charts.AddComparison(pricer, *finding, edit)) continue;
      if (HasOccurrenceWithoutRows(*finding)) charts.AddTimeline(context, *finding);
    }
  }
}

}  // namespace gpuscope::cli
