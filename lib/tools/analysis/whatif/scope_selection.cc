#include "tools/analysis/whatif/scope_selection.h"

#include "core/model/names.h"

namespace gpuscope::analysis {

using model::kNoRow;

ScopeSelection::ScopeSelection(const model::Trace& trace, absl::string_view name)
    : trace_(trace), is_named_(trace.records.paths.size()), is_inside_(is_named_.size()) {
  const format::Records& records = trace.records;
  for (uint32_t path = 1; path < is_named_.size(); ++path) {
    is_named_[path] = model::PathEndsWith(records, path, name);
    is_inside_[path] = is_named_[path] || is_inside_[records.paths[path].parent];
  }
  for (size_t row = 0; row < records.scopes.size(); ++row) {
    if (is_named_[trace.scope_path[row]])
      times_[records.scopes[row].thread].Add(records.scopes[row]);
  }
  if (!times_.empty()) return;
  for (const format::PythonFrame& frame : records.python_frames) {
    if (records.strings[records.sites[frame.site].name] == name) times_[frame.thread].Add(frame);
  }
}

uint32_t ScopeSelection::Around(uint32_t scope) const {
  uint32_t outermost = kNoRow;
  for (; is_inside_[trace_.PathOfScope(scope)]; scope = trace_.scope_parent[scope])
    outermost = scope;
  return outermost;
}

// A task's own scope is never an operator, a range or a function, so those go by time.
int64_t ScopeSelection::NsOf(const replay::Task& task) const {
  if (is_inside_[trace_.PathOfScope(task.scope)]) return task.duration_ns;
  const auto times = times_.find(task.thread);
  return times == times_.end() ? 0 : times->second.Within(task);
}

int64_t ScopeSelection::RunOf(const replay::Task& task) const {
  if (const uint32_t scope = Around(task.scope); scope != kNoRow)
    return trace_.records.scopes[scope].start_ns;
  const auto times = times_.find(task.thread);
  if (times == times_.end()) return -1;
  size_t hint = 0;
  const auto [is_inside, until_ns] = times->second.At(task.start_ns + task.duration_ns / 2, hint);
  return is_inside ? until_ns : -1;
}

void ListScopeNames(const model::Trace& trace, bool as_paths, std::set<std::string>& names) {
  const format::Records& records = trace.records;
  for (uint32_t path = 1; path < records.paths.size() && names.size() < kMaxCandidateNames; ++path)
    names.insert(as_paths ? model::PathName(records, path)
                          : std::string(records.strings[records.paths[path].name]));
  std::vector<bool> is_listed(records.sites.size());
  for (const format::PythonFrame& frame : records.python_frames) {
    if (as_paths || names.size() >= kMaxCandidateNames) break;
    if (!is_listed[frame.site]) names.emplace(records.strings[records.sites[frame.site].name]);
    is_listed[frame.site] = true;
  }
}

}  // namespace gpuscope::analysis
