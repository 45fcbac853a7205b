// What a --step that matches no scope may have meant.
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
    // The very word can be there and yet be no step, as a mark is none.
    if (name != step) suggestion.Consider(name);
  }
}

}  // namespace gpuscope::cli
