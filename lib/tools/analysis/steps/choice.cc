#include "tools/analysis/steps/choice.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "core/base/tally.h"
#include "tools/analysis/steps/marks.h"
#include "tools/analysis/steps/names.h"
#include "tools/analysis/steps/repeats.h"
#include "tools/analysis/steps/waits.h"

namespace gpuscope::analysis {
namespace {

Candidate InferSteps(const model::Trace& trace, const Launches& launches, uint32_t thread) {
  if (Candidate found = FindWaitSteps(trace, launches, thread); !found.empty()) return found;
  if (Candidate found = FindGraphSteps(trace, launches); !found.empty()) return found;
  return FindRepeatedSteps(trace, launches);
}

NameKind KindOf(const Candidate& candidate) { return KindOfName(candidate.origin.name); }

// Whether each step of `outer` holds at least two of `inner`, or nearly so.
bool IsAround(const Candidate& outer, const Candidate& inner) {
  return !outer.empty() && outer.size() * 7 <= inner.size() * 4;
}

}  // namespace

// Threads interleave differently each time, so the one that launches the most is tried alone first.
Candidate ChooseUnmarkedSteps(const model::Trace& trace, const Launches& launches) {
  const auto thread_of = [&](const Launch& launch) {
    return launch.call == model::kNoRow ? 0 : trace.CallerOf(launch.call);
  };
  absl::flat_hash_map<uint32_t, int64_t> launched_ns;  // by thread
  int64_t total_ns = 0;
  for (const Launch& launch : launches) {
    base::Accumulate(launched_ns[thread_of(launch)], launch.gpu_ns);
    base::Accumulate(total_ns, launch.gpu_ns);
  }
  const uint32_t thread = base::KeyOfLargest(launched_ns);
  Candidate found;
  if (launched_ns.size() == 1) {
    found = InferSteps(trace, launches, thread);
  } else if (launched_ns[thread] > total_ns / 20) {
    Launches own;
    absl::c_copy_if(launches, std::back_inserter(own),
                    [&](const Launch& launch) { return thread_of(launch) == thread; });
    found = InferSteps(trace, own, thread);
    // In a pool, threads take turns, so one thread's loop skips the other threads' steps.
    if (found.origin.source == StepSource::kWait && launched_ns[thread] < total_ns / 3 * 2) {
      Candidate shared = FindWaitSteps(trace, launches, format::kNoId);
      if (IsAround(found, shared)) found = std::move(shared);
    }
  }
  if (!found.empty() && !found.origin.may_be_layers) return found;
  // Another thread may be the one that waits.
  Candidate shared = found.empty() ? InferSteps(trace, launches, format::kNoId)
                                   : FindWaitSteps(trace, launches, format::kNoId);
  return found.empty() || IsAround(shared, found) ? std::move(shared) : std::move(found);
}

Candidate ChooseSteps(const model::Trace& trace) {
  const ScopeCandidates scopes(trace);
  if (Candidate profiler = scopes.ProfilerStep(); !profiler.empty()) return profiler;
  Candidate own = scopes.LaunchingMost();
  if (KindOf(own) == NameKind::kStep) return own;

  const Launches launches = ListLaunches(trace);
  const LaunchedWork work(launches);
  if (own.empty()) own = scopes.SpanningMost(work);
  if (!own.empty() && KindOf(own) != NameKind::kPart) {
    Candidate pacing = scopes.Pacing(work, own.size());
    const bool is_better = KindOf(own) != NameKind::kStep && KindOf(pacing) == NameKind::kStep &&
                           IsAround(pacing, own);
    return is_better ? std::move(pacing) : std::move(own);
  }

  // Here `own` is at best a layer, so it is the last resort.
  Candidate unmarked = ChooseUnmarkedSteps(trace, launches);
  const size_t turns = unmarked.origin.may_be_layers ? 0 : unmarked.size();
  const auto is_step = [&](const Candidate& marked) {
    if (marked.empty() || (!own.empty() && !IsAround(marked, own))) return false;
    return KindOf(marked) == NameKind::kStep || turns == 0 || !IsAround(unmarked, marked);
  };
  if (Candidate pacing = scopes.Pacing(work, turns); is_step(pacing)) return pacing;
  Candidate python = RepeatingPythonFunction(trace, work, turns);
  if (Candidate only = scopes.OnlyStep();
      !only.empty() && (KindOf(python) != NameKind::kStep || python.size() < 2)) {
    return only;
  }
  if (is_step(python)) return python;
  return own.empty() || IsAround(unmarked, own) ? std::move(unmarked) : std::move(own);
}

Candidate ChooseNamedSteps(const model::Trace& trace, absl::string_view name) {
  const ScopeCandidates scopes(trace);
  Candidate found = scopes.Named(name);
  name = absl::StripAsciiWhitespace(name);
  if (found.empty()) found = scopes.Named(name);
  if (found.empty()) found = NamedPythonFunction(trace, name);
  if (found.empty() && !name.empty())
    found = FindNativeFunctionSteps(trace, ListLaunches(trace), name);
  found.origin.requested = true;
  return found;
}

}  // namespace gpuscope::analysis
