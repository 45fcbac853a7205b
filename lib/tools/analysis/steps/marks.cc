#include "tools/analysis/steps/marks.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "core/model/scope_work.h"
#include "tools/analysis/steps/majority.h"

namespace gpuscope::analysis {
namespace {

// Adds a run, unless it begins inside the previous one. Runs come in order of thread and start.
bool AddOutermostRun(const format::Interval& run, uint32_t thread, std::vector<Step>& steps) {
  if (!steps.empty() && steps.back().thread == thread && run.start_ns < steps.back().host.end_ns())
    return false;
  Step& step = steps.emplace_back();
  step.host = run;
  step.thread = thread;
  return true;
}

void AddScopeRun(const model::Trace& trace, uint32_t row, std::vector<Step>& steps) {
  const format::Scope& scope = trace.records.scopes[row];
  if (!AddOutermostRun(scope, scope.thread, steps)) return;
  steps.back().scope = row;
  steps.back().whole = trace.IsWhole(scope);
}

template <class Matches>
Candidate RunsOnPaths(const model::Trace& trace, Matches matches) {
  const format::Records& records = trace.records;
  std::vector<bool> wanted(records.paths.size());
  for (uint32_t path = 1; path < wanted.size(); ++path) wanted[path] = matches(path);
  Candidate candidate;
  if (absl::c_count(wanted, true) == 0) return candidate;
  for (uint32_t row = 0; row < records.scopes.size(); ++row) {
    if (wanted[trace.scope_path[row]] && model::IsRun(records.scopes[row]))
      AddScopeRun(trace, row, candidate.steps);
  }
  if (candidate.empty()) return candidate;
  const uint32_t first = candidate.steps[0].scope;
  candidate.origin.source =
      records.scopes[first].kind == pb::SCOPE_NESTED ? StepSource::kScope : StepSource::kRange;
  candidate.origin.name = std::string(records.strings[records.paths[trace.scope_path[first]].name]);
  return candidate;
}

bool CanBeStep(const format::Records& records, const format::Scope& scope) {
  return model::IsRun(scope) && records.sites[scope.site].role == pb::SITE_USER;
}

// See ScopeCandidates::Pacing. `runs` are in order of their starts.
bool KeepsTime(const std::vector<format::Interval>& runs, bool is_named_step,
               const LaunchedWork& work, size_t turns) {
  std::vector<int64_t> launches;
  size_t overlaps = 0;
  for (size_t i = 1; i < runs.size(); ++i) {
    overlaps += runs[i].start_ns < runs[i - 1].end_ns() ? 1 : 0;
    launches.push_back(
        work.During({runs[i - 1].start_ns, runs[i].start_ns - runs[i - 1].start_ns}).launches);
  }
  // Requests overlap, and a scheduler that runs far ahead of the launches has many empty runs.
  const auto empty = static_cast<size_t>(absl::c_count(launches, 0));
  if (overlaps > runs.size() / 10 || empty > launches.size() / 2) return false;
  return is_named_step || IsAbout(runs.size(), turns) ||
         (runs.size() >= kMinTurns && FindMajority(launches.size(), [&](size_t i) {
                                        return launches[i];
                                      }).IsUsual(launches.size()));
}

Candidate CallsOfSites(const model::Trace& trace, const std::vector<bool>& wanted) {
  const format::Records& records = trace.records;
  Candidate candidate;
  candidate.origin.source = StepSource::kPythonFunction;
  uint32_t site = 0;
  for (const format::PythonFrame& frame : records.python_frames) {
    if (!wanted[frame.site] || !AddOutermostRun(frame, frame.thread, candidate.steps)) continue;
    // Frames reach a little past the other records, unless the window cuts them.
    candidate.steps.back().whole = frame.end_ns() - trace.window.to_ns <= frame.duration_ns / 2;
    site = frame.site;
  }
  candidate.origin.name = std::string(records.strings[records.sites[site].name]);
  return candidate;
}

}  // namespace

ScopeCandidates::ScopeCandidates(const model::Trace& trace)
    : trace_(trace), paths_(trace.records.paths.size()) {
  const format::Records& records = trace.records;
  for (size_t row = 0; row < records.scopes.size(); ++row) {
    const format::Scope& scope = records.scopes[row];
    if (!CanBeStep(records, scope)) continue;
    PathFacts& path = paths_[trace.scope_path[row]];
    path.repeats |=
        path.runs > 0 && (path.last_thread == scope.thread ||
                          (path.runs + 1 >= kMinTurns && scope.start_ns >= path.last_ns));
    ++path.runs;
    path.last_thread = scope.thread;
    path.first_ns = std::min(path.first_ns, scope.start_ns);
    path.last_ns = std::max(path.last_ns, scope.end_ns());
    path.is_range |= scope.kind != pb::SCOPE_NESTED;
  }
  // A path's id is above its parent's, so depths are filled in forwards and work is summed
  // backwards.
  for (uint32_t id = 1; id < paths_.size(); ++id) {
    const PathFacts& parent = paths_[records.paths[id].parent];
    paths_[id].depth = parent.depth + 1;
    if (paths_[id].runs > 0) paths_[id].kind = model::KindOfName(NameOf(id));
    paths_[id].is_warm_up = parent.is_warm_up || paths_[id].kind == model::NameKind::kWarmUp;
  }
  for (size_t row = 0; row < records.operations.size(); ++row) {
    PathFacts& path = paths_[trace.PathOfScope(trace.ScopeOf(row))];
    if (trace.operation_call[row] == model::kNoRow || path.is_warm_up) continue;
    base::Accumulate(path.launched_ns, records.operations[row].duration_ns);
  }
  for (uint32_t id = records.paths.size() - 1; id > 0; --id) {
    base::Accumulate(paths_[records.paths[id].parent].launched_ns, paths_[id].launched_ns);
  }
  launched_ns_ = paths_[0].launched_ns;
}

absl::string_view ScopeCandidates::NameOf(uint32_t path) const {
  return trace_.records.strings[trace_.records.paths[path].name];
}

Candidate ScopeCandidates::Named(absl::string_view name) const {
  return RunsOnPaths(
      trace_, [&](uint32_t path) { return model::PathEndsWith(trace_.records, path, name); });
}

Candidate ScopeCandidates::ProfilerStep() const {
  constexpr absl::string_view kName = "ProfilerStep";
  Candidate candidate =
      RunsOnPaths(trace_, [&](uint32_t path) { return absl::StartsWith(NameOf(path), kName); });
  candidate.origin.name = std::string(kName);
  return candidate;
}

template <class Qualifies>
uint32_t ScopeCandidates::Outermost(Qualifies qualifies) const {
  const auto rank = [&](uint32_t id) {
    return std::tuple(paths_[id].kind != model::NameKind::kStep, paths_[id].depth,
                      -paths_[id].launched_ns);
  };
  uint32_t best = 0;
  for (uint32_t id = 1; id < paths_.size(); ++id) {
    const PathFacts& path = paths_[id];
    if (!path.repeats || path.is_range || path.is_warm_up) continue;
    if ((best == 0 || rank(id) < rank(best)) && qualifies(path)) best = id;
  }
  return best;
}

Candidate ScopeCandidates::OfPath(uint32_t path) const {
  Candidate candidate = RunsOnPaths(trace_, [&](uint32_t id) { return id == path; });
  if (candidate.size() > 1) BeginWithEarlierSibling(path, candidate);
  return candidate;
}

// In a loop of "schedule" and then "forward", a step is named for "forward" and begins with
// "schedule". Such a sibling runs once before each run of the step's scope.
void ScopeCandidates::BeginWithEarlierSibling(uint32_t path, Candidate& candidate) const {
  const format::Records& records = trace_.records;
  uint32_t first = path;
  for (uint32_t id = 1; id < paths_.size(); ++id) {
    if (records.paths[id].parent == records.paths[path].parent &&
        paths_[id].runs == paths_[path].runs && !paths_[id].is_range &&
        paths_[id].first_ns < paths_[first].first_ns &&
        paths_[id].last_ns > paths_[path].first_ns && paths_[id].kind != model::NameKind::kIdle) {
      first = id;
    }
  }
  if (first == path) return;
  const Candidate earlier = RunsOnPaths(trace_, [&](uint32_t id) { return id == first; });
  std::vector<Step>& steps = candidate.steps;
  if (earlier.size() != steps.size()) return;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& sibling = earlier.steps[i];
    const bool follows_previous = i == 0 || steps[i - 1].thread != sibling.thread ||
                                  steps[i - 1].host.end_ns() <= sibling.host.start_ns;
    if (sibling.thread != steps[i].thread || sibling.host.end_ns() > steps[i].host.start_ns ||
        !follows_previous) {
      return;
    }
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    const int64_t start_ns = earlier.steps[i].host.start_ns;
    steps[i].host = {start_ns, steps[i].host.end_ns() - start_ns};
    steps[i].whole &= earlier.steps[i].whole;
  }
  candidate.origin.first_scope = earlier.origin.name;
}

Candidate ScopeCandidates::LaunchingMost() const {
  return OfPath(
      Outermost([&](const PathFacts& path) { return path.launched_ns > launched_ns_ / 2; }));
}

Candidate ScopeCandidates::SpanningMost(const LaunchedWork& work) const {
  return OfPath(Outermost([&](const PathFacts& path) {
    return path.launched_ns > launched_ns_ / 10 &&
           work.IsMost(work.During({path.first_ns, path.last_ns - path.first_ns}));
  }));
}

Candidate ScopeCandidates::RunningAbout(size_t turns) const {
  return OfPath(Outermost([&](const PathFacts& path) {
    return path.kind != model::NameKind::kPart && path.launched_ns > launched_ns_ / 10 &&
           size_t{path.runs} * 4 >= turns * 3 && path.runs <= turns + 1;
  }));
}

Candidate ScopeCandidates::Pacing(const LaunchedWork& work, size_t turns,
                                  bool needs_step_name) const {
  std::vector<uint32_t> ranked;
  std::vector<bool> wanted(paths_.size());
  for (uint32_t id = 1; id < paths_.size(); ++id) {
    const PathFacts& path = paths_[id];
    wanted[id] = path.repeats && !path.is_warm_up &&
                 (needs_step_name ? path.kind == model::NameKind::kStep
                                  : path.kind != model::NameKind::kIdle) &&
                 (path.is_range || path.launched_ns <= launched_ns_ / 10) &&
                 work.IsMost(work.During({path.first_ns, path.last_ns - path.first_ns}));
    if (wanted[id]) ranked.push_back(id);
  }
  if (ranked.empty()) return {};
  absl::flat_hash_map<uint32_t, std::vector<format::Interval>> runs;  // by path
  for (size_t row = 0; row < trace_.records.scopes.size(); ++row) {
    const format::Scope& scope = trace_.records.scopes[row];
    if (wanted[trace_.scope_path[row]] && CanBeStep(trace_.records, scope))
      runs[trace_.scope_path[row]].push_back(scope);
  }
  const auto rank = [&](uint32_t id) {
    const PathFacts& path = paths_[id];
    return std::tuple(path.kind != model::NameKind::kStep, !IsAbout(path.runs, turns), path.runs,
                      path.depth, id);
  };
  absl::c_sort(ranked, [&](uint32_t a, uint32_t b) { return rank(a) < rank(b); });
  for (const uint32_t id : ranked) {
    std::vector<format::Interval>& times = runs[id];
    absl::c_sort(times, [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; });
    if (!KeepsTime(times, paths_[id].kind == model::NameKind::kStep, work, turns)) continue;
    Candidate candidate = OfPath(id);
    candidate.origin.on_other_thread = !paths_[id].is_range;
    return candidate;
  }
  return {};
}

Candidate ScopeCandidates::OnlyStep() const {
  uint32_t innermost = 0;
  for (uint32_t id = 1; id < paths_.size(); ++id) {
    const PathFacts& path = paths_[id];
    if (path.runs > 0 && !path.repeats && !path.is_warm_up && path.launched_ns > launched_ns_ / 2 &&
        path.kind == model::NameKind::kStep) {
      innermost = id;
    }
  }
  return OfPath(innermost);
}

Candidate NamedPythonFunction(const model::Trace& trace, absl::string_view name) {
  const format::Records& records = trace.records;
  std::vector<bool> wanted(records.sites.size());
  for (uint32_t site = 1; site < wanted.size(); ++site)
    wanted[site] = records.strings[records.sites[site].name] == name;
  return CallsOfSites(trace, wanted);
}

Candidate RepeatingPythonFunction(const model::Trace& trace, const LaunchedWork& work,
                                  size_t turns) {
  const format::Records& records = trace.records;
  if (records.python_frames.empty()) return {};
  struct Function {
    size_t calls = 0;
    int64_t total_ns = 0;
    LaunchedWork::Amount launched;
    const format::PythonFrame* last = nullptr;
  };
  std::vector<Function> functions(records.sites.size());
  std::vector<uint32_t> launching_threads;
  for (const format::Call& call : records.calls) {
    if (launching_threads.empty() || launching_threads.back() != call.thread)
      launching_threads.push_back(call.thread);
  }
  for (const format::PythonFrame& frame : records.python_frames) {
    Function& function = functions[frame.site];
    const format::PythonFrame* last = function.last;
    if (last != nullptr && last->thread == frame.thread && frame.start_ns < last->end_ns())
      continue;
    // A thread that only sleeps in a loop covers the launches too.
    if (!absl::c_binary_search(launching_threads, frame.thread) &&
        model::KindOfName(records.strings[records.sites[frame.site].name]) !=
            model::NameKind::kStep) {
      continue;
    }
    function.last = &frame;
    ++function.calls;
    base::Accumulate(function.total_ns, frame.duration_ns);
    function.launched.Add(work.During(frame));
  }
  std::pair<std::tuple<bool, bool, bool, size_t, bool, int64_t>, uint32_t> best;
  for (uint32_t site = 1; site < functions.size(); ++site) {
    const Function& function = functions[site];
    if (!work.IsMost(function.launched)) continue;
    const absl::string_view name = records.strings[records.sites[site].name];
    const model::NameKind kind = model::KindOfName(name);
    if (kind == model::NameKind::kWarmUp ||
        (kind != model::NameKind::kStep && function.calls < kMinTurns))
      continue;
    // PyTorch's own wrappers are called as often as the function that they wrap.
    const bool is_wrapper = absl::StrContains(records.strings[records.sites[site].file], "torch/");
    const std::tuple rank(kind != model::NameKind::kStep, function.calls == 1,
                          !IsAbout(function.calls, turns), function.calls, is_wrapper,
                          -function.total_ns);
    if (best.second == 0 || rank < best.first) best = {rank, site};
  }
  std::vector<bool> wanted(records.sites.size());
  wanted[best.second] = best.second != 0;
  return CallsOfSites(trace, wanted);
}

}  // namespace gpuscope::analysis
