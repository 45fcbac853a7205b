#include "tools/analysis/snapshot/slow_run.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/breakdown/part_gain.h"
#include "tools/analysis/breakdown/thread_time.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

constexpr size_t kMaxNeighbours = 100;
constexpr int64_t kMinSlowStepRatio = 3;

bool Contains(const format::Interval& time, int64_t time_ns) {
  return time.start_ns <= time_ns && time_ns < time.end_ns();
}

// The row of the run that fired the trigger, or kNoRow. The trigger's times may differ a little
// from the row's, and the row is clipped to the trace. So this takes the run of that name and
// thread with the best overlap, as intersection over union. The later row wins a tie.
uint32_t FindTriggeringScope(const model::Trace& trace) {
  const pb::Snapshot& snapshot = trace.state.snapshot();
  const int64_t start_ns = std::clamp(snapshot.scope_start_ns(), int64_t{0}, format::kMaxTimeNs);
  const int64_t end_ns =
      start_ns + std::clamp(snapshot.scope_duration_ns(), int64_t{0}, format::kMaxTimeNs);
  std::pair<double, uint32_t> best(0, kNoRow);
  for (uint32_t row = 0; row < trace.records.scopes.size(); ++row) {
    const format::Scope& scope = trace.records.scopes[row];
    if (scope.thread != snapshot.thread() && scope.end_thread != snapshot.thread()) continue;
    if (trace.records.strings[trace.records.sites[scope.site].name] != snapshot.scope()) continue;
    const int64_t overlap_ns =
        std::min(end_ns, scope.end_ns()) - std::max(start_ns, scope.start_ns);
    if (overlap_ns <= 0) continue;
    const int64_t union_ns = std::max(end_ns, scope.end_ns()) - std::min(start_ns, scope.start_ns);
    best = std::max(best, {static_cast<double>(overlap_ns) / static_cast<double>(union_ns), row});
  }
  return best.second;
}

// The 100 nearest whole runs of the same scope. If there are three or more, the slowest and the
// fastest tenth are dropped, rounding up. Runs that overlap the slow one are left out, because they
// may have been held up with it.
std::vector<uint32_t> TypicalRunsAround(const model::Trace& trace, uint32_t slow) {
  const std::vector<format::Scope>& scopes = trace.records.scopes;
  const auto distance_ns = [&](uint32_t row) {
    return std::max(scopes[row].start_ns - scopes[slow].end_ns(),
                    scopes[slow].start_ns - scopes[row].end_ns());
  };
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < scopes.size(); ++row) {
    if (row != slow && trace.scope_path[row] == trace.scope_path[slow] &&
        scopes[row].kind == scopes[slow].kind && trace.IsWhole(scopes[row]) &&
        distance_ns(row) >= 0) {
      rows.push_back(row);
    }
  }
  absl::c_stable_sort(rows,
                      [&](uint32_t a, uint32_t b) { return distance_ns(a) < distance_ns(b); });
  rows.resize(std::min(rows.size(), kMaxNeighbours));
  absl::c_stable_sort(
      rows, [&](uint32_t a, uint32_t b) { return scopes[a].duration_ns < scopes[b].duration_ns; });
  const auto trim = static_cast<std::ptrdiff_t>(rows.size() < 3 ? 0 : (rows.size() + 9) / 10);
  return {rows.begin() + trim, rows.end() - trim};
}

// A range, such as a request, is often served by a thread other than the one that began it. If the
// beginning thread made no CUDA call during the range, this gives the thread that made the most.
uint32_t WorkingThread(const model::Trace& trace, const format::Scope& scope) {
  if (scope.kind != pb::SCOPE_RANGE) return scope.thread;
  absl::btree_map<uint32_t, uint64_t> calls;  // by thread
  for (const format::Call& call : trace.records.calls) {
    if (Contains(scope, call.start_ns)) ++calls[call.thread];
  }
  return calls.contains(scope.thread) ? scope.thread : base::KeyOfLargest(calls, scope.thread);
}

// The device that got the most GPU time from `thread` or, if the thread launched nothing, from all
// threads. The lowest index wins a tie.
uint32_t DeviceOf(const model::Trace& trace, uint32_t thread) {
  absl::btree_map<uint32_t, int64_t> own_ns, all_ns;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Operation& operation = trace.records.operations[row];
    const uint32_t device = trace.ShapeOf(operation).device;
    const uint32_t call = trace.operation_call[row];
    base::Accumulate(all_ns[device], operation.duration_ns);
    if (call != kNoRow && trace.records.calls[call].thread == thread) {
      base::Accumulate(own_ns[device], operation.duration_ns);
    }
  }
  return base::KeyOfLargest(own_ns, base::KeyOfLargest(all_ns));
}

std::optional<SlowRun> ExplainRun(const AnalysisContext& context, uint32_t row) {
  const model::Trace& trace = context.trace;
  if (row == kNoRow || trace.records.scopes[row].duration_ns == 0) return std::nullopt;
  const format::Scope& scope = trace.records.scopes[row];
  SlowRun run;
  run.scope = model::PathName(trace.records, trace.scope_path[row]);
  run.thread = WorkingThread(trace, scope);
  run.ns = scope.duration_ns;
  run.whole = trace.IsWhole(scope);
  run.occurrence = {scope, run.thread, DeviceOf(trace, run.thread), kNoRow, row};
  const ThreadTimeSplitter splitter(context, run.occurrence.device);
  PartTotals slow, typical;
  splitter.Split(run.thread, scope, slow);
  for (const uint32_t other : TypicalRunsAround(trace, row)) {
    const format::Scope& neighbour = trace.records.scopes[other];
    splitter.Split(WorkingThread(trace, neighbour), neighbour, typical);
    ++run.compared;
  }
  CompareParts(context, std::move(slow), std::move(typical), run);
  return run;
}

}  // namespace

std::optional<SlowRun> ExplainTriggeringRun(const AnalysisContext& context) {
  return ExplainRun(context, FindTriggeringScope(context.trace));
}

std::optional<SlowRun> ExplainSlowestStep(const AnalysisContext& context) {
  std::pair<int64_t, uint32_t> slowest(0, kNoRow);
  for (const Step& step : context.steps.all) {
    if (!step.whole || step.warm_up || step.scope == kNoRow) continue;
    slowest = std::max(slowest, {context.trace.records.scopes[step.scope].duration_ns, step.scope});
  }
  std::optional<SlowRun> run = ExplainRun(context, slowest.second);
  const bool stands_out = run && run->compared > 0 && run->ns / kMinSlowStepRatio > run->typical_ns;
  return stands_out ? run : std::nullopt;
}

Finding SlowRunFinding(const Pricer& pricer, const SlowRun& run) {
  const PartChange& part = run.parts.front();
  Finding finding(FindingKind::kSlowStep, evidence::SlowPart{part, run.compared > 0});
  finding.scope = run.scope;
  finding.count = 1;
  finding.worst = run.occurrence;
  // A whole run that is under 10% slower than a typical one has no part to blame.
  if (run.compared > 0 && run.ns - run.typical_ns < run.typical_ns / 10 && run.whole) {
    finding.evidence = evidence::OrdinaryRun{run.ns, run.typical_ns};
    return finding;
  }
  if (!part.scope.empty()) finding.scope = part.scope;
  finding.gain =
      PriceSlowParts(pricer, {{run.occurrence, part, std::max(part.delta_ns(), int64_t{0})}}).gain;
  finding.stack = part.stack;
  return finding;
}

}  // namespace gpuscope::analysis
