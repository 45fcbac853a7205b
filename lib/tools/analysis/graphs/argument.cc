#include "tools/analysis/graphs/argument.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// A counter differs on every run of a scope whatever the graph is, so it explains nothing. Only the
// last word of the name matters: "request_id" is a counter, and "step_size" is not.
bool IsCounterName(absl::string_view key) {
  constexpr absl::string_view kCounters[] = {"step",  "iter",    "iteration", "i",
                                             "index", "idx",     "id",        "request",
                                             "epoch", "counter", "frame"};
  const std::string last_word = absl::AsciiStrToLower(key.substr(key.find_last_of("_ .") + 1));
  return absl::c_linear_search(kCounters, last_word);
}

// Scores a rule that predicts which runs of a scope build a graph.
struct PredictionScore {
  void Add(bool predicted, bool built) {
    if (predicted) ++(built ? hits : false_alarms);
  }
  // From 0 to 1, and lowered by both missed builds and false alarms. A rule that predicts 8 of 10
  // builds, and 6 that did not happen, scores 8 / (10 + 6).
  double Score(uint64_t builds) const {
    return static_cast<double>(hits) / static_cast<double>(builds + false_alarms);
  }

  uint64_t hits = 0;
  uint64_t false_alarms = 0;
};

// One argument of one scope, over the runs of that scope.
class ArgumentCandidate {
 public:
  void Add(uint64_t value, uint32_t thread, uint32_t build) {
    // A scope may run many times in one capture, such as once for each layer. Only its first run
    // counts.
    if (build != kNoRow && build == last_build_) return;
    last_build_ = build;
    const auto [last, is_first] = last_by_thread_.try_emplace(thread, value);
    if (is_first ? value > 1 : value != last->second + 1) counts_runs_ = false;
    on_change_.Add(is_first || value != last->second, build != kNoRow);
    on_new_value_.Add(seen_.insert(value).second, build != kNoRow);
    last->second = value;
    if (build != kNoRow) built_.insert(value);
  }

  // The better of two rules. A program that keeps only its last graph builds when the value
  // changes, and one that keeps every graph builds when the value is new. For the values 8, 8, 16,
  // 8, the first rule predicts builds in runs 1, 3 and 4, and the second in runs 1 and 3.
  double Score(uint64_t builds) const {
    return std::max(on_change_.Score(builds), on_new_value_.Score(builds));
  }
  bool counts_runs() const { return counts_runs_; }
  uint64_t built_values() const { return built_.size(); }

 private:
  absl::flat_hash_map<uint32_t, uint64_t> last_by_thread_;
  absl::flat_hash_set<uint64_t> seen_, built_;
  PredictionScore on_change_, on_new_value_;
  uint32_t last_build_ = kNoRow;
  // on each thread, the values are 0, 1, 2, ... or 1, 2, 3, ...
  bool counts_runs_ = true;
};

// By scope: the first build that has a call inside the scope, or kNoRow.
std::vector<uint32_t> BuildsOfScopes(const model::Trace& trace,
                                     const std::vector<uint32_t>& call_build) {
  std::vector<uint32_t> scope_build(trace.records.scopes.size(), kNoRow);
  for (size_t call = 0; call < call_build.size(); ++call) {
    if (call_build[call] == kNoRow) continue;
    for (uint32_t scope = trace.call_scope[call]; scope != kNoRow && scope_build[scope] == kNoRow;
         scope = trace.scope_parent[scope]) {
      scope_build[scope] = call_build[call];
    }
  }
  return scope_build;
}

using ArgumentCandidates =
    absl::btree_map<std::pair<uint32_t, uint32_t>, ArgumentCandidate>;  // by path and key

ArgumentCandidates GatherCandidates(const model::Trace& trace,
                                    const std::vector<uint32_t>& scope_build) {
  const format::Records& records = trace.records;
  std::vector<bool> path_builds(records.paths.size());
  for (size_t row = 0; row < scope_build.size(); ++row) {
    if (scope_build[row] != kNoRow) path_builds[trace.scope_path[row]] = true;
  }
  ArgumentCandidates candidates;
  for (size_t row = 0; row < scope_build.size(); ++row) {
    const format::Scope& scope = records.scopes[row];
    if (!path_builds[trace.scope_path[row]]) continue;
    for (uint32_t i = 0; i < scope.argument_count; ++i) {
      const format::Argument& argument = records.arguments[scope.first_argument + i];
      candidates[{trace.scope_path[row], argument.key}].Add(argument.value, scope.thread,
                                                            scope_build[row]);
    }
  }
  return candidates;
}

}  // namespace

std::optional<VaryingArgument> FindVaryingArgument(const model::Trace& trace,
                                                   const std::vector<uint32_t>& call_build,
                                                   uint64_t builds) {
  std::optional<VaryingArgument> best;
  std::tuple<double, bool, uint32_t> best_rank;
  for (const auto& [where, candidate] :
       GatherCandidates(trace, BuildsOfScopes(trace, call_build))) {
    const auto [path, key_id] = where;
    const absl::string_view key = trace.records.strings[key_id];
    const double score = candidate.Score(builds);
    // An argument must score at least a half, and the builds must have had two of its values.
    if (score < 0.5 || candidate.built_values() < 2 || IsCounterName(key)) continue;
    // The best score wins, rounded to a tenth so that near ties are ties. Then an argument that
    // just counts the runs loses: if every run builds, "n" = 0, 1, 2 and "length" = 100, 101, 102
    // score the same, and "length" is named. Then the higher path id wins, so an inner scope beats
    // the scopes around it. Within one scope, the key with the lowest string id wins.
    const std::tuple rank(std::round(10 * score), !candidate.counts_runs(), path);
    if (best && rank <= best_rank) continue;
    best = VaryingArgument{std::string(key), candidate.built_values()};
    best_rank = rank;
  }
  return best;
}

}  // namespace gpuscope::analysis
