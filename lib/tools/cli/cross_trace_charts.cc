#include "tools/cli/cross_trace_charts.h"

#include <filesystem>
#include <functional>
#include <map>
#include <utility>

#include "tools/import/cut.h"
#include "tools/import/traces.h"

namespace gpuscope::cli {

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

void CrossTraceCharts::Draw(const analysis::Summary& summary, analysis::ChartData& charts) && {
  // In reverse order, so that the last trace is freed before another is loaded.
  std::map<uint32_t, std::vector<const analysis::Finding*>, std::greater<>> by_process;
  for (const analysis::Finding& finding :
       absl::MakeConstSpan(summary.findings).subspan(0, analysis::ChartData::kMaxFindings)) {
    // Skips findings that refer to a row, since row numbers may differ in a trace that is reloaded.
    if (finding.worst && finding.worst->call == model::kNoRow &&
        finding.worst->scope == model::kNoRow && charts.Of(finding) == nullptr) {
      by_process[finding.process].push_back(&finding);
    }
  }
  for (const auto& [process, findings] : by_process) {
    const std::optional<model::Trace> trace = TakeOrReload(summary, process);
    if (!trace) continue;
    const analysis::AnalysisContext context(*trace, process, options_.step);
    for (const analysis::Finding* finding : findings) charts.AddTimeline(context, *finding);
  }
}

}  // namespace gpuscope::cli
