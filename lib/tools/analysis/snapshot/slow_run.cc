#include "tools/analysis/snapshot/slow_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/snapshot/slow_part_gain.h"
#include "tools/analysis/snapshot/thread_time.h"
#include "tools/analysis/stack_samples.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;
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

// By call: the size of the largest block that it allocated or freed.
std::vector<uint64_t> BytesOfCalls(const model::Trace& trace) {
  std::vector<uint64_t> bytes(trace.records.calls.size());
  for (size_t row = 0; row < trace.memory_call.size(); ++row) {
    if (const uint32_t call = trace.memory_call[row]; call != kNoRow) {
      bytes[call] = std::max(bytes[call], trace.records.memory[row].bytes);
    }
  }
  return bytes;
}

int64_t RoundToNs(double ns) {
  return std::llround(std::min(ns, static_cast<double>(format::kMaxTimeNs)));
}

PartChange DescribePart(const AnalysisContext& context, PartKind kind, const Part& part) {
  const model::Trace& trace = context.trace;
  const format::Records& records = trace.records;
  const std::string operation =
      part.operation == kNoRow
          ? ""
          : model::OperationName(records, trace.ShapeOf(records.operations[part.operation]));
  PartChange change;
  change.kind = kind;
  change.scope =
      model::PathName(records, kind == PartKind::kOperation ? trace.operation_path[part.operation]
                                                            : trace.PathOfScope(part.scope));
  uint32_t stack = part.call == kNoRow ? 0 : trace.call_stack[part.call];
  change.is_garbage_collection =
      kind == PartKind::kHostCode && IsGarbageCollection(trace, part.scope);
  if (kind == PartKind::kHostCode && !change.is_garbage_collection)
    stack = SampledStack(records, part.thread, {part.longest_start_ns, part.longest_ns});
  change.stack = StackOrScopeLine(trace, stack, part.scope);
  if (kind == PartKind::kOperation) change.name = operation;
  if (kind == PartKind::kCall) {
    change.name = std::string(records.strings[records.calls[part.call].name]);
    change.role = context.call_role[part.call];
    change.gpu_ran = operation;
  }
  return change;
}

// `typical` is the sum over `runs` runs.
std::vector<PartChange> CompareParts(const AnalysisContext& context, PartTotals slow,
                                     PartTotals typical, size_t runs) {
  for (const auto& [key, part] : typical) slow.try_emplace(key);
  const std::vector<uint64_t> bytes = BytesOfCalls(context.trace);
  const auto divisor = static_cast<double>(std::max<size_t>(runs, 1));
  std::vector<PartChange> changes;
  for (const auto& [key, part] : slow) {
    const Part& usual = typical[key];
    const Part& example = part.longest_ns < 0 ? usual : part;
    PartChange& change =
        changes.emplace_back(DescribePart(context, std::get<PartKind>(key), example));
    change.ns = RoundToNs(part.ns);
    change.count = part.count;
    change.gpu_idle_ns = RoundToNs(part.gpu_idle_ns);
    change.typical_ns = RoundToNs(usual.ns / divisor);
    change.typical_count = usual.count / divisor;
    if (change.kind == PartKind::kCall) change.bytes = bytes[example.call];
  }
  absl::c_stable_sort(changes, [](const PartChange& a, const PartChange& b) {
    return a.delta_ns() > b.delta_ns();
  });
  return changes;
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
  run.parts = CompareParts(context, std::move(slow), std::move(typical), run.compared);
  for (const PartChange& part : run.parts) base::Accumulate(run.typical_ns, part.typical_ns);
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
  finding.gain = PriceSlowPart(pricer, run);
  finding.stack = part.stack;
  return finding;
}

}  // namespace gpuscope::analysis
