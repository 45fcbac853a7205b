#include "tools/analysis/health/unclosed_scopes.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/lost_records.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// This many open runs of one site on one thread are a missing end, unless the site is recursive.
constexpr uint32_t kMinPiledUpRuns = 3;

using Symptom = evidence::UnclosedScope::Symptom;

// Whether the trace lasts until the program's exit. The last chunk holds a reading of the clock
// taken at exit, and a capture that was stopped earlier ends before that reading.
bool RunsToExit(const model::Trace& trace) {
  const pb::State& state = trace.state;
  if (state.has_snapshot()) return false;
  constexpr int64_t kRoundingNs = 1;  // released versions can end a trace this much early
  return state.finished() && state.has_clock() &&
         state.clock().trace_ns() <= state.until_ns() + kRoundingNs &&
         state.until_ns() <= trace.window.to_ns;
}

// What is known from the runs of one site that did end.
struct ClosedRuns {
  bool any = false;
  bool recursive = false;
  int64_t longest_ns = 0;
  int64_t last_end_ns = 0;
  std::pair<uint32_t, int64_t> latest;  // the thread and end of the latest run
};

// Tells a scope that will never end from one that was merely in progress when the capture ended.
class OpenScopeClassifier {
 public:
  explicit OpenScopeClassifier(const model::Trace& trace)
      : trace_(trace), runs_to_exit_(RunsToExit(trace)), closed_(trace.records.sites.size()) {
    for (const format::Scope& scope : trace.records.scopes) {
      if (scope.state == pb::SCOPE_CLOSED) NoteClosed(scope);
      if (scope.state != pb::SCOPE_OPEN || scope.kind != pb::SCOPE_NESTED) continue;
      ++open_[{scope.thread, scope.site}];
      if (scope.thread == trace.state.process().pid() && HasSourceLine(scope))
        main_in_scope_ = true;
    }
  }

  std::optional<Symptom> SymptomOf(uint32_t row) const {
    const format::Scope& scope = trace_.records.scopes[row];
    if (scope.state == pb::SCOPE_UNCLOSED) return Symptom::kOutlivedParent;
    if (scope.state != pb::SCOPE_OPEN) return std::nullopt;
    if (scope.kind == pb::SCOPE_RANGE) {
      if (runs_to_exit_ && IsOverdue(row)) return Symptom::kOpenAtExit;
      return std::nullopt;
    }
    if (scope.kind != pb::SCOPE_NESTED) return std::nullopt;
    if (open_.at({scope.thread, scope.site}) >= kMinPiledUpRuns && !closed_[scope.site].recursive) {
      return Symptom::kPiledUp;
    }
    // Only the main thread must have closed its scopes at exit, and only if it did not call exit()
    // inside a gpuscope scope. Other threads are cut off wherever they are.
    const bool main_is_done = scope.thread == trace_.state.process().pid() && !main_in_scope_;
    if (runs_to_exit_ && main_is_done) return Symptom::kOpenAtExit;
    return std::nullopt;
  }

 private:
  bool HasSourceLine(const format::Scope& scope) const {
    return trace_.records.sites[scope.site].file != 0;
  }

  void NoteClosed(const format::Scope& scope) {
    ClosedRuns& runs = closed_[scope.site];
    if (runs.any && std::pair(scope.thread, scope.start_ns) < runs.latest) runs.recursive = true;
    runs.any = true;
    runs.latest = {scope.thread, scope.end_ns()};
    runs.longest_ns = std::max(runs.longest_ns, scope.duration_ns);
    runs.last_end_ns = std::max(runs.last_end_ns, scope.end_ns());
  }

  // An open range may still be in progress if the scope in which it began is open too. Otherwise it
  // is overdue if no range of its site ever ended, or if its age when the last of them ended was
  // over twice the longest of them.
  bool IsOverdue(uint32_t row) const {
    const format::Scope& range = trace_.records.scopes[row];
    const uint32_t around = trace_.scope_around[row];
    if (around != kNoRow && trace_.records.scopes[around].state == pb::SCOPE_OPEN) return false;
    const ClosedRuns& runs = closed_[range.site];
    return !runs.any || (runs.last_end_ns - range.start_ns) / 2 > runs.longest_ns;
  }

  const model::Trace& trace_;
  const bool runs_to_exit_;
  std::vector<ClosedRuns> closed_;                                     // by site
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> open_;  // by thread and site
  // Whether a gpuscope scope is open on the main thread. Unlike NVTX pushes, these have a source
  // line.
  bool main_in_scope_ = false;
};

Finding UnclosedScopeFinding(const model::Trace& trace, uint32_t row, Symptom symptom) {
  const format::Scope& scope = trace.records.scopes[row];
  Finding finding(FindingKind::kUnclosedScope,
                  evidence::UnclosedScope{symptom, scope.kind == pb::SCOPE_RANGE});
  finding.scope = model::PathName(trace.records, trace.scope_path[row]);
  finding.stack = ScopeLine(trace, row);
  finding.worst = Occurrence{scope, scope.thread, format::kNoId, kNoRow, row};
  return finding;
}

}  // namespace

std::vector<Finding> FindUnclosedScopes(const model::Trace& trace) {
  // If a scope's end was lost, or another profiler recorded the trace, an open scope is no proof
  // that the program left it open.
  if (LostAny(trace, {base::Loss::kScopeEndLost}) || !trace.state.imported_from().empty())
    return {};
  struct Occurrences {
    uint32_t first_row;
    uint64_t count;
  };
  absl::btree_map<std::tuple<Symptom, uint32_t, uint32_t>, Occurrences>
      groups;  // by symptom, site and path
  const OpenScopeClassifier classifier(trace);
  for (uint32_t row = 0; row < trace.records.scopes.size(); ++row) {
    const std::optional<Symptom> symptom = classifier.SymptomOf(row);
    if (!symptom) continue;
    // Open scopes of one site nest in each other, so each has a different path. They are grouped by
    // site alone.
    const uint32_t path = symptom == Symptom::kOutlivedParent ? trace.scope_path[row] : 0;
    const std::tuple key(*symptom, trace.records.scopes[row].site, path);
    ++groups.try_emplace(key, Occurrences{row, 0}).first->second.count;
  }
  std::vector<Finding> findings;
  findings.reserve(groups.size());
  for (const auto& [key, group] : groups) {
    findings.push_back(UnclosedScopeFinding(trace, group.first_row, std::get<Symptom>(key)));
    findings.back().count = group.count;
  }
  absl::c_stable_sort(findings, [](const auto& a, const auto& b) { return a.count > b.count; });
  return findings;
}

}  // namespace gpuscope::analysis
