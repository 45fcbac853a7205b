#include "tools/analysis/health/unclosed_scopes.h"

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/model/names.h"
#include "tools/analysis/findings/places.h"
#include "tools/analysis/lost_records.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

constexpr uint32_t kFewestInAPile = 3;

using Symptom = evidence::UnclosedScope::Symptom;

// The last chunk reads the clock at exit, and a capture that was stopped ends before that reading.
bool RunsToExit(const model::Trace& trace) {
  const pb::State& state = trace.state;
  if (state.has_snapshot()) return false;
  constexpr int64_t kRoundingNs = 1;  // some released traces end that much before the reading
  return state.finished() && state.has_clock() &&
         state.clock().trace_ns() <= state.until_ns() + kRoundingNs &&
         state.until_ns() <= trace.window.to_ns;
}

// How the runs of one site went when they did end.
struct ClosedRuns {
  bool any = false;
  bool recursive = false;
  int64_t longest_ns = 0;
  int64_t last_end_ns = 0;
  std::pair<uint32_t, int64_t> reach;  // the thread and end of the latest run
};

// Tells a scope that will never end from one that was merely at work when the capture ended.
class OpenScopeClassifier {
 public:
  explicit OpenScopeClassifier(const model::Trace& trace)
      : trace_(trace), runs_to_exit_(RunsToExit(trace)), closed_(trace.records.sites.size()) {
    for (const format::Scope& scope : trace.records.scopes) {
      if (scope.state == pb::SCOPE_CLOSED) NoteClosed(scope);
      if (scope.state != pb::SCOPE_OPEN || scope.kind != pb::SCOPE_NESTED) continue;
      ++open_[{scope.thread, scope.site}];
      if (scope.thread == trace.state.process().pid() && HasSourceLine(scope)) main_is_busy_ = true;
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
    if (open_.at({scope.thread, scope.site}) >= kFewestInAPile && !closed_[scope.site].recursive) {
      return Symptom::kPiledUp;
    }
    // Other threads are cut off wherever they are, and so is one that calls exit() in a scope.
    const bool main_is_done = scope.thread == trace_.state.process().pid() && !main_is_busy_;
    if (runs_to_exit_ && main_is_done) return Symptom::kOpenAtExit;
    return std::nullopt;
  }

 private:
  bool HasSourceLine(const format::Scope& scope) const {
    return trace_.records.sites[scope.site].file != 0;
  }

  void NoteClosed(const format::Scope& scope) {
    ClosedRuns& runs = closed_[scope.site];
    if (runs.any && std::pair(scope.thread, scope.start_ns) < runs.reach) runs.recursive = true;
    runs.any = true;
    runs.reach = {scope.thread, scope.end_ns()};
    runs.longest_ns = std::max(runs.longest_ns, scope.duration_ns);
    runs.last_end_ns = std::max(runs.last_end_ns, scope.end_ns());
  }

  // A range is still in flight while the scope that began it is, or while it is no older than
  // others of its site have become.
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
  bool main_is_busy_ = false;
};

Finding UnclosedScopeFinding(const model::Trace& trace, uint32_t row, Symptom symptom) {
  const format::Scope& scope = trace.records.scopes[row];
  Finding finding(FindingKind::kUnclosedScope,
                  evidence::UnclosedScope{symptom, scope.kind == pb::SCOPE_RANGE});
  finding.scope = model::PathName(trace.records, trace.scope_path[row]);
  finding.stack = PlaceOfScope(trace, row);
  finding.worst = Occurrence{scope, scope.thread, format::kNoId, kNoRow, row};
  return finding;
}

}  // namespace

std::vector<Finding> FindUnclosedScopes(const model::Trace& trace) {
  // Then the program may well have closed them.
  if (LostAny(trace, {base::Loss::kScopeEndLost}) || !trace.state.imported_from().empty())
    return {};
  struct Occurrences {
    uint32_t first_row;
    uint64_t count;
  };
  absl::btree_map<std::tuple<Symptom, uint32_t, uint32_t>, Occurrences>
      groups;  // with site and path
  const OpenScopeClassifier classifier(trace);
  for (uint32_t row = 0; row < trace.records.scopes.size(); ++row) {
    const std::optional<Symptom> symptom = classifier.SymptomOf(row);
    if (!symptom) continue;
    // Each scope of a pile has a longer path than the one before.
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
