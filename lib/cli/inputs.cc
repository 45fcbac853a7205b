#include "cli/inputs.h"

#include <utility>
#include <vector>

#include "import/traces.h"
#include "model/load.h"

namespace gpuscope::cli {

absl::Status ForEachTrace(const InputOptions& options, const TraceVisitor& visit) {
  const absl::StatusOr<std::vector<std::string>> files = model::FindTraces(options.traces);
  if (!files.ok()) return files.status();
  for (const std::string& file : *files) {
    absl::StatusOr<std::vector<model::Trace>> traces = import::LoadTraces(file);
    if (!traces.ok()) return traces.status();
    for (model::Trace& trace : *traces) visit(file, std::move(trace));
  }
  return absl::OkStatus();
}

}  // namespace gpuscope::cli
