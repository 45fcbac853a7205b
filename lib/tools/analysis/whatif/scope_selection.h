// The part of a trace that a name on the command line stands for: the runs of a scope, given as its
// path or its last names, or else the calls of a Python function.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "core/model/interval_set.h"
#include "tools/replay/graph.h"

namespace gpuscope::analysis {

class ScopeSelection {
 public:
  ScopeSelection(const model::Trace& trace, absl::string_view name);

  bool empty() const { return times_.empty(); }
  // How much of a task on the host lies inside.
  int64_t NsOf(const replay::Task& task) const;
  // Tells one run from another. It is -1 for a task whose middle lies in none.
  int64_t RunOf(const replay::Task& task) const;

 private:
  // The outermost scope of the name at or around `scope`, or kNoRow.
  uint32_t Around(uint32_t scope) const;

  const model::Trace& trace_;
  std::vector<bool> is_named_, is_inside_;                   // by path
  absl::flat_hash_map<uint32_t, model::IntervalSet> times_;  // by thread
};

// Adds the names that a selection could have, until `names` holds a few thousand.
void ListScopeNames(const model::Trace& trace, bool as_paths, std::set<std::string>& names);

inline constexpr size_t kMaxCandidateNames = 4096;

}  // namespace gpuscope::analysis
