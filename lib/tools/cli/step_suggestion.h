// Suggests a similar name when --step matches no scope and no function.
#pragma once

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "core/base/suggestion.h"
#include "core/model/names.h"
#include "core/model/trace.h"
#include "tools/analysis/summary.h"

namespace gpuscope::cli {

inline void SuggestStep(const std::string& step, const model::Trace& trace,
                        base::Suggestion& suggestion) {
  if (step.empty()) return;
  const format::Records& records = trace.records;
  const bool is_path = absl::StrContains(step, '/');
  for (uint32_t path = 1; path < records.paths.size(); ++path) {
    const std::string name = is_path ? model::PathName(records, path)
                                     : std::string(records.strings[records.paths[path].name]);
    // The exact name can be in the trace and still not be a step, for example if it names a mark.
    if (name != step) suggestion.Consider(name);
  }
  std::vector<bool> is_function(records.strings.size());
  for (const format::PythonFrame& frame : records.python_frames)
    is_function[records.sites[frame.site].name] = true;
  for (uint32_t id = 1; id < records.stacks.size(); ++id)
    is_function[records.stacks[id].function] = true;
  for (uint32_t name = 1; name < is_function.size(); ++name) {
    if (is_function[name] && records.strings[name] != step)
      suggestion.Consider(records.strings[name]);
  }
}

inline absl::Status CheckStep(const std::string& step, const analysis::Summary& summary,
                              const base::Suggestion& suggestion) {
  const auto has_steps = [](const analysis::ProcessSummary& process) {
    return process.steps.count > 0;
  };
  if (step.empty() || absl::c_any_of(summary.processes, has_steps)) return absl::OkStatus();
  return absl::NotFoundError("--step " + step + ": no scope or function has that name or path" +
                             suggestion.Text());
}

}  // namespace gpuscope::cli
