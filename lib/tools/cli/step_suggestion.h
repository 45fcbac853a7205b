// Suggests a similar scope name when --step matches no scope.
#pragma once

#include "absl/strings/match.h"
#include "core/base/suggestion.h"
#include "core/model/names.h"
#include "core/model/trace.h"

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
}

}  // namespace gpuscope::cli
