// Helpers that locate a finding: its line in the source, and its occurrence in the trace.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

// The source line at which the scope in row `scope` begins, as a stack of one frame. Empty if the
// line is unknown or `scope` is kNoRow.
inline std::vector<model::SourceLine> ScopeLine(const model::Trace& trace, uint32_t scope) {
  if (scope == model::kNoRow) return {};
  const format::Site& site = trace.records.sites[trace.records.scopes[scope].site];
  if (site.file == 0) return {};
  return {{"", std::string(trace.records.strings[site.file]), site.line, "", 0}};
}

// The lines to blame in `stack` or, if there are none, the line at which `scope` begins.
inline std::vector<model::SourceLine> StackOrScopeLine(const model::Trace& trace, uint32_t stack,
                                                       uint32_t scope) {
  std::vector<model::SourceLine> lines = model::BlamedLines(trace.records, stack);
  return lines.empty() ? ScopeLine(trace, scope) : lines;
}

inline Occurrence OccurrenceBetween(int64_t from_ns, int64_t until_ns,
                                    uint32_t thread = format::kNoId,
                                    uint32_t device = format::kNoId) {
  return {{from_ns, std::max(until_ns, from_ns) - from_ns}, thread, device};
}

inline Occurrence OccurrenceOfCall(const model::Trace& trace, uint32_t call,
                                   format::Interval time) {
  return {time, trace.records.calls[call].thread, format::kNoId, call};
}

}  // namespace gpuscope::analysis
