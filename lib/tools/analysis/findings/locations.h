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

// The scope that the Python package opens around each collection.
inline bool IsGarbageCollection(const model::Trace& trace, uint32_t scope) {
  if (scope == model::kNoRow || !trace.state.has_python()) return false;
  const format::Site& site = trace.records.sites[trace.records.scopes[scope].site];
  return site.file == 0 && trace.records.strings[site.name] == "gc";
}

inline bool IsOperator(const model::Trace& trace, uint32_t scope) {
  return scope != model::kNoRow &&
         trace.records.sites[trace.records.scopes[scope].site].role == pb::SITE_OPERATOR;
}

// If `scope` is a framework's operator, gives the outermost of the nested operators, which is the
// one that the user's code called. Otherwise gives kNoRow.
inline uint32_t OutermostOperator(const model::Trace& trace, uint32_t scope) {
  if (!IsOperator(trace, scope)) return model::kNoRow;
  while (IsOperator(trace, trace.scope_parent[scope])) scope = trace.scope_parent[scope];
  return scope;
}

// The scope that a finding names for a call that was made in `scope`.
inline uint32_t CallerScope(const model::Trace& trace, uint32_t scope) {
  return IsOperator(trace, scope) ? OutermostOperator(trace, scope) : scope;
}

inline uint32_t CommonAncestorPath(const format::Records& records, uint32_t a, uint32_t b) {
  // A path's id is above its parent's.
  while (a != b) {
    uint32_t& later = a > b ? a : b;
    later = records.paths[later].parent;
  }
  return a;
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
