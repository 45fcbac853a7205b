#include <unistd.h>

#include <utility>

#include "analysis/summary.h"
#include "base/files.h"
#include "cli/commands.h"
#include "model/load.h"
#include "report/json_report.h"
#include "report/text_report.h"

namespace gpuscope::cli {

int Report(const ReportOptions& options) {
  const absl::StatusOr<std::vector<std::string>> files = model::FindTraces(options.traces);
  if (!files.ok()) return Fail(files.status());
  analysis::SummaryBuilder builder;
  for (const std::string& file : *files) {
    const absl::StatusOr<model::Trace> trace = model::LoadTrace(file);
    if (!trace.ok()) return Fail(trace.status());
    builder.Add(file, *trace);
  }
  const analysis::Summary summary = std::move(builder).Finish();
  const std::string text = options.json ? report::JsonReport(summary) : report::TextReport(summary);
  return base::WriteAll(STDOUT_FILENO, text) ? 0
                                             : Fail(base::ErrnoError("cannot write the report"));
}

}  // namespace gpuscope::cli
