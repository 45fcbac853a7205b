// Reads and analyses a command's traces. `report` and `whatif` both do so here, which gives their
// findings the same numbers.
#pragma once

#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tools/analysis/summary.h"
#include "tools/cli/inputs/inputs.h"
#include "tools/symbols/symbolizer.h"

namespace gpuscope::cli {

// `observe` sees each trace while it is analysed, and `take` gets it afterwards.
inline absl::StatusOr<analysis::Summary> ReadSummary(
    const InputOptions& inputs, symbols::Symbolizer& symbolizer, analysis::SummaryBuilder& builder,
    const analysis::SummaryBuilder::Observer& observe,
    absl::FunctionRef<void(model::Trace&&)> take) {
  const auto add_snapshot = [&](const std::string& file, model::Trace&& trace) {
    symbolizer.Resolve(trace);
    builder.AddSnapshotOfNextTrace(file, trace);
  };
  const auto add = [&](const std::string& file, model::Trace&& trace) {
    symbolizer.Resolve(trace);
    builder.Add(file, trace, observe);
    take(std::move(trace));
  };
  const absl::StatusOr<UnreadableFiles> unreadable = ForEachTrace(inputs, add, add_snapshot);
  if (!unreadable.ok()) return unreadable.status();
  for (const analysis::UnreadableFile& file : *unreadable) builder.AddUnreadable(file);
  return builder.Finish();
}

}  // namespace gpuscope::cli
