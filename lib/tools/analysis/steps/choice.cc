#include "tools/analysis/steps/choice.h"

#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/tally.h"
#include "core/model/interval_set.h"
#include "core/model/scope_work.h"
#include "core/model/sorting.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// The runs whose path `matches`. A run that begins inside another such run on its thread is
// skipped.
template <class Matches>
std::vector<uint32_t> OutermostRunsOnPaths(const model::Trace& trace, Matches matches) {
  std::vector<bool> wanted(trace.records.paths.size());
  for (uint32_t path = 1; path < wanted.size(); ++path) wanted[path] = matches(path);
  const std::vector<format::Scope>& scopes = trace.records.scopes;
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < scopes.size(); ++row) {
    if (!wanted[trace.scope_path[row]] || !model::IsRun(scopes[row])) continue;
    const bool is_inside = !rows.empty() && scopes[rows.back()].thread == scopes[row].thread &&
                           scopes[row].start_ns < scopes[rows.back()].end_ns();
    if (!is_inside) rows.push_back(row);
  }
  return rows;
}

// "attention" and "step/attention" both name the path step/attention.
bool PathEndsWith(const format::Records& records, uint32_t path, absl::string_view name) {
  for (; path != 0; path = records.paths[path].parent) {
    if (!absl::ConsumeSuffix(&name, records.strings[records.paths[path].name])) return false;
    if (name.empty()) return true;
    if (!absl::ConsumeSuffix(&name, "/")) return false;
  }
  return false;
}

// Answers how much GPU time was launched, by any thread, during given intervals of host time.
class LaunchedWork {
 public:
  explicit LaunchedWork(const model::Trace& trace) {
    sums_.reserve(trace.records.operations.size());
    for (size_t row = 0; row < trace.records.operations.size(); ++row) {
      if (const uint32_t call = trace.operation_call[row]; call != kNoRow) {
        sums_.emplace_back(trace.records.calls[call].start_ns,
                           trace.records.operations[row].duration_ns);
      }
    }
    model::SortRows(sums_, std::less<>());
    for (size_t i = 1; i < sums_.size(); ++i)
      base::Accumulate(sums_[i].second, sums_[i - 1].second);
  }

  int64_t During(const model::IntervalSet& times) const {
    int64_t work_ns = 0;
    for (const format::Interval& run : times.runs()) {
      work_ns += Before(run.end_ns()) - Before(run.start_ns);
    }
    return work_ns;
  }

 private:
  int64_t Before(int64_t time_ns) const {
    const auto next = absl::c_partition_point(sums_, [&](auto sum) { return sum.first < time_ns; });
    return next == sums_.begin() ? 0 : std::prev(next)->second;
  }

  // Prefix sums: the start of each launch call, and the GPU time launched up to and including it.
  std::vector<std::pair<int64_t, int64_t>> sums_;
};

struct StepCandidate {
  bool ran = false;
  uint32_t last_thread = 0;
  uint32_t depth = 0;
  bool repeats = false;     // ran at least twice on one thread
  int64_t launched_ns = 0;  // GPU time launched under it, nested scopes included
};

bool CanBeStep(const format::Records& records, const format::Scope& scope) {
  return model::IsRun(scope) && scope.kind == pb::SCOPE_NESTED &&
         records.sites[scope.site].role == pb::SITE_USER;
}

// By path: the times of the runs that can be steps.
std::vector<std::vector<format::Interval>> RunsOfPaths(const model::Trace& trace) {
  std::vector<std::vector<format::Interval>> runs(trace.records.paths.size());
  for (size_t row = 0; row < trace.records.scopes.size(); ++row) {
    const format::Scope& scope = trace.records.scopes[row];
    if (CanBeStep(trace.records, scope)) runs[trace.scope_path[row]].push_back(scope);
  }
  return runs;
}

int64_t TotalLaunchedNs(const model::Trace& trace) {
  int64_t total_ns = 0;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    if (trace.operation_call[row] != kNoRow) {
      base::Accumulate(total_ns, trace.records.operations[row].duration_ns);
    }
  }
  return total_ns;
}

std::vector<StepCandidate> CandidatesByPath(const model::Trace& trace) {
  const format::Records& records = trace.records;
  std::vector<StepCandidate> candidates(records.paths.size());
  for (size_t row = 0; row < records.scopes.size(); ++row) {
    const format::Scope& scope = records.scopes[row];
    if (!CanBeStep(records, scope)) continue;
    StepCandidate& candidate = candidates[trace.scope_path[row]];
    candidate.repeats |= candidate.ran && candidate.last_thread == scope.thread;
    candidate.last_thread = scope.thread;
    candidate.ran = true;
  }
  for (size_t row = 0; row < records.operations.size(); ++row) {
    base::Accumulate(candidates[trace.PathOfScope(trace.ScopeOf(row))].launched_ns,
                     records.operations[row].duration_ns);
  }
  // A path's id is above its parent's, so depths are filled in forwards and work is summed
  // backwards.
  for (uint32_t path = 1; path < candidates.size(); ++path) {
    candidates[path].depth = candidates[records.paths[path].parent].depth + 1;
  }
  for (uint32_t path = records.paths.size() - 1; path > 0; --path) {
    base::Accumulate(candidates[records.paths[path].parent].launched_ns,
                     candidates[path].launched_ns);
  }
  return candidates;
}

// Returns the step's path, or 0 if there is none. A candidate repeats on one thread, and itself
// launches over 10% of the GPU time. There are two passes:
// - First, candidates that launch over half of the GPU time themselves.
// - Failing that, candidates during which all threads together launch over half. This finds a
//   training step whose backward pass runs on another thread. It comes second because a loop that
//   mostly waits would also cover the other threads' work.
// Within a pass, the shallowest path wins, then the one with the most work, then the lowest id.
uint32_t OutermostRepeatingPath(const model::Trace& trace) {
  const std::vector<StepCandidate> candidates = CandidatesByPath(trace);
  const int64_t half_ns = TotalLaunchedNs(trace) / 2;
  uint32_t best = 0;
  const auto rank = [&](uint32_t path) {
    const StepCandidate& candidate = candidates[path];
    return std::pair(candidate.depth, -candidate.launched_ns);
  };
  const auto choose = [&](auto covers_half) {
    for (uint32_t path = 1; path < candidates.size(); ++path) {
      const StepCandidate& candidate = candidates[path];
      if (!candidate.repeats || candidate.launched_ns <= half_ns / 5) continue;
      if ((best == 0 || rank(path) < rank(best)) && covers_half(path)) best = path;
    }
  };
  choose([&](uint32_t path) { return candidates[path].launched_ns > half_ns; });
  if (best != 0 || half_ns == 0) return best;
  const LaunchedWork work(trace);
  std::vector<std::vector<format::Interval>> runs = RunsOfPaths(trace);
  choose([&](uint32_t path) {
    return work.During(model::IntervalSet(std::move(runs[path]))) > half_ns;
  });
  return best;
}

}  // namespace

std::vector<uint32_t> ChooseStepScopes(const model::Trace& trace, absl::string_view name) {
  const format::Records& records = trace.records;
  if (!name.empty()) {
    return OutermostRunsOnPaths(trace, [&](uint32_t path) {
      return PathEndsWith(records, path, name) ||
             PathEndsWith(records, path, absl::StripAsciiWhitespace(name));
    });
  }
  std::vector<uint32_t> rows = OutermostRunsOnPaths(trace, [&](uint32_t path) {
    return absl::StartsWith(records.strings[records.paths[path].name], "ProfilerStep");
  });
  if (!rows.empty()) return rows;
  const uint32_t chosen = OutermostRepeatingPath(trace);
  return OutermostRunsOnPaths(trace, [&](uint32_t path) { return path == chosen; });
}

}  // namespace gpuscope::analysis
