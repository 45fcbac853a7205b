#include "tools/analysis/snapshot/hang.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/call_classifier.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/lost_records.h"
#include "tools/analysis/stack_samples.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;
using model::kNoRow;

using Threads = absl::btree_map<uint32_t, HungThread>;

int64_t AgeNs(const model::Trace& trace, int64_t start_ns) {
  return std::max(trace.state.until_ns(), start_ns) - start_ns;
}

// A hang has lasted for the limit, and its later half is surely part of it.
uint32_t StackDuringHang(const model::Trace& trace, uint32_t thread, int64_t from_ns) {
  const int64_t ns = format::ValidTime(trace.state.snapshot().limit_ns()) / 2;
  return SampledStack(trace.records, thread, {std::max(trace.state.until_ns() - ns, from_ns), ns});
}

// If a range fired the trigger: the thread that launched last. The one that began the range is
// often a client, which has long gone on to other things.
std::optional<uint32_t> WorkerBehindRange(const model::Trace& trace) {
  const pb::Snapshot& trigger = trace.state.snapshot();
  // A range from before the trace is cut at its start.
  const int64_t start_ns = std::max(trigger.scope_start_ns(), trace.window.from_ns);
  const bool is_range = absl::c_any_of(trace.records.scopes, [&](const format::Scope& scope) {
    return scope.kind == pb::SCOPE_RANGE && scope.thread == trigger.thread() &&
           scope.start_ns == start_ns &&
           trace.records.strings[trace.records.sites[scope.site].name] == trigger.scope();
  });
  if (trigger.trigger() != pb::Snapshot::HANG || !is_range) return std::nullopt;
  model::CallClassifier classifier(trace.records);
  const format::Call* last = nullptr;
  for (const format::Call& call : trace.records.calls) {
    if (!classifier.Classify(call).Has(cuda_api::kQueuesKernels)) continue;
    if (last == nullptr || call.start_ns > last->start_ns) last = &call;
  }
  return last == nullptr ? std::nullopt : std::optional(last->thread);
}

void AddOpenScopes(const model::Trace& trace, Threads& threads) {
  const format::Records& records = trace.records;
  absl::flat_hash_map<uint32_t, uint32_t> innermost;  // by thread
  for (uint32_t row = 0; row < records.scopes.size(); ++row) {
    const format::Scope& scope = records.scopes[row];
    if (scope.state != pb::SCOPE_OPEN) continue;
    threads[scope.thread].scopes.push_back(
        {std::string(records.strings[records.sites[scope.site].name]),
         scope.kind == pb::SCOPE_RANGE, AgeNs(trace, scope.start_ns),
         scope.start_ns <= trace.window.from_ns});
    if (scope.kind == pb::SCOPE_NESTED) innermost[scope.thread] = row;
  }
  for (const auto& [thread, row] : innermost) {
    threads[thread].scope = model::PathName(records, trace.scope_path[row]);
    threads[thread].stack =
        StackOrScopeLine(trace, StackDuringHang(trace, thread, records.scopes[row].start_ns), row);
  }
}

void AddOpenCalls(const model::Trace& trace, Threads& threads) {
  const format::Records& records = trace.records;
  for (const format::Call& open : records.open_calls) {
    // Find the open call's row. If it was made inside another call, this finds that outer call.
    const auto after = absl::c_partition_point(records.calls, [&](const format::Call& call) {
      return std::pair(call.thread, call.start_ns) <= std::pair(open.thread, open.start_ns);
    });
    if (after == records.calls.begin() || std::prev(after)->thread != open.thread) continue;
    const size_t row = after - records.calls.begin() - 1;
    HungThread& thread = threads[open.thread];
    thread.call = std::string(records.strings[records.calls[row].name]);
    thread.blocked_ns = AgeNs(trace, records.calls[row].start_ns);
    thread.stack = StackOrScopeLine(trace, trace.call_stack[row], trace.call_scope[row]);
  }
}

std::vector<HungThread> ListThreads(const model::Trace& trace, std::optional<uint32_t> worker) {
  Threads threads;
  if (worker) {
    threads[*worker].stack = StackOrScopeLine(trace, StackDuringHang(trace, *worker, 0), kNoRow);
  }
  AddOpenScopes(trace, threads);
  AddOpenCalls(trace, threads);
  for (const format::Thread& named : trace.records.threads) {
    if (const auto found = threads.find(named.thread); found != threads.end()) {
      found->second.name = std::string(trace.records.strings[named.name]);
    }
  }
  std::vector<HungThread> list;
  for (auto& [id, thread] : threads) list.emplace_back(std::move(thread)).thread = id;
  const auto rank = [&](const HungThread& thread) {
    return std::tuple(thread.blocked_ns,
                      thread.thread == worker.value_or(trace.state.snapshot().thread()),
                      !thread.scope.empty());
  };
  absl::c_stable_sort(list, [&](const auto& a, const auto& b) { return rank(a) > rank(b); });
  return list;
}

bool QueuesWork(const format::Call& call, cuda_api::CallInfo info) {
  return call.result == 0 &&
         (info.Has(cuda_api::kQueuesKernels) || info.Has(cuda_api::kQueuesMemset));
}

// By call: whether it queued work that has no record of having run. A launch into a graph that is
// being captured runs nothing.
std::vector<bool> LaunchesWithoutOperation(const AnalysisContext& context) {
  const std::vector<format::Call>& calls = context.trace.records.calls;
  std::vector<bool> pending(calls.size());
  uint32_t since = 0;  // the thread's first call, or the end of its last capture
  model::CallClassifier classifier(context.trace.records);
  bool capturing = false;
  for (uint32_t row = 0; row < calls.size(); ++row) {
    if (calls[row].thread != calls[since].thread) {
      since = row;
      capturing = false;
    }
    capturing |= context.call_role[row] == CallRole::kBeginCapture;
    pending[row] = !capturing && QueuesWork(calls[row], classifier.Classify(calls[row]));
    if (context.call_role[row] != CallRole::kEndCapture) continue;
    // An end with no begin: the capture began before the trace, so the earlier launches ran
    // nothing.
    if (!capturing) std::fill(pending.begin() + since, pending.begin() + row, false);
    since = row;
    capturing = false;
  }
  for (const uint32_t call : context.trace.operation_call) {
    if (call != kNoRow) pending[call] = false;
  }
  return pending;
}

UnfinishedLaunch DescribeLaunch(const model::Trace& trace, uint32_t call,
                                const format::Operation* operation) {
  const format::Records& records = trace.records;
  UnfinishedLaunch launch;
  if (call != kNoRow) {
    launch.call = std::string(records.strings[records.calls[call].name]);
    launch.thread = records.calls[call].thread;
    launch.age_ns = AgeNs(trace, records.calls[call].start_ns);
    launch.scope = model::PathName(records, trace.PathOfScope(trace.call_scope[call]));
    launch.stack = StackOrScopeLine(trace, trace.call_stack[call], trace.call_scope[call]);
  }
  if (operation != nullptr) {
    const format::Shape& shape = trace.ShapeOf(*operation);
    // A copy that is known only by its launch has no direction to be named by.
    launch.name = shape.stream != format::kNoId || model::RunsKernels(shape)
                      ? model::OperationName(records, shape)
                      : std::string(model::OperationKindName(shape.kind));
    launch.device = shape.device;
    if (shape.stream != format::kNoId) launch.stream = shape.stream;
  }
  return launch;
}

std::vector<UnfinishedLaunch> ListUnfinishedLaunches(const AnalysisContext& context) {
  const model::Trace& trace = context.trace;
  const std::vector<format::Call>& calls = trace.records.calls;
  absl::flat_hash_map<uint64_t, uint32_t> by_correlation;
  for (uint32_t row = 0; row < calls.size(); ++row) {
    if (calls[row].correlation != 0) by_correlation.try_emplace(calls[row].correlation, row);
  }
  // If records were lost or left out, a launch with no operation proves nothing. The exception is a
  // buffer that CUPTI withheld, since unfinished work itself can cause that loss.
  // A crash file lists its launches itself, since it also knows which were waited for.
  std::vector<bool> pending =
      trace.state.snapshot().trigger() == pb::Snapshot::CRASH ||
              (LostCudaRecords(trace) && !LostAny(trace, {base::Loss::kCuptiBufferWithheld})) ||
              model::LeftOutTransfers(trace.state)
          ? std::vector<bool>(calls.size())
          : LaunchesWithoutOperation(context);
  std::vector<format::Operation> unfinished = trace.records.unfinished;
  absl::c_sort(unfinished, [](const auto& a, const auto& b) {
    return std::pair(a.correlation, a.graph_node) < std::pair(b.correlation, b.graph_node);
  });
  std::vector<UnfinishedLaunch> launches;
  for (const format::Operation& operation : unfinished) {
    const auto found = by_correlation.find(operation.correlation);
    const uint32_t call = found == by_correlation.end() ? kNoRow : found->second;
    if (call != kNoRow) pending[call] = false;
    launches.push_back(DescribeLaunch(trace, call, &operation));
  }
  for (uint32_t call = 0; call < calls.size(); ++call) {
    if (pending[call]) launches.push_back(DescribeLaunch(trace, call, nullptr));
  }
  absl::c_stable_sort(launches, [](const auto& a, const auto& b) {
    return a.age_ns.value_or(INT64_MAX) > b.age_ns.value_or(INT64_MAX);
  });
  // Other threads may go on while one hangs. If even the oldest launch is younger than half of the
  // trigger's limit, the work is merely in flight.
  if (!launches.empty() &&
      launches[0].age_ns.value_or(INT64_MAX) < trace.state.snapshot().limit_ns() / 2) {
    launches.clear();
  }
  return launches;
}

// The last `age_ns` before the hang was saved.
Occurrence OccurrenceBeforeHang(const Hang& hang, int64_t age_ns, uint32_t thread,
                                uint32_t device) {
  const int64_t until_ns = std::clamp(hang.until_ns, int64_t{0}, format::kMaxTimeNs);
  return OccurrenceBetween(until_ns - std::clamp(age_ns, int64_t{0}, until_ns), until_ns, thread,
                           device);
}

Finding OldestLaunchFinding(const pb::Snapshot& trigger, const Hang& hang) {
  const UnfinishedLaunch& oldest = hang.launches[0];
  evidence::UnfinishedOperation operation{oldest.name, std::nullopt, oldest.age_ns, oldest.device,
                                          hang.launches.size() - 1};
  if (oldest.age_ns) operation.call = oldest.call;
  Finding finding(FindingKind::kHang, std::move(operation));
  finding.scope = oldest.scope;
  finding.stack = oldest.stack;
  finding.worst = OccurrenceBeforeHang(hang, oldest.age_ns.value_or(trigger.limit_ns()),
                                       oldest.age_ns ? oldest.thread : trigger.thread(),
                                       oldest.device.value_or(format::kNoId));
  return finding;
}

// Blames the stalled thread, unless it is in no call and another thread is stuck in
// one. A thread is stuck in a call after half of the trigger's limit.
Finding HungThreadFinding(const pb::Snapshot& trigger, const Hang& hang) {
  const auto is_stuck_in_call = [&](const HungThread& thread) {
    return thread.blocked_ns > trigger.limit_ns() / 2;
  };
  auto thread = absl::c_find_if(
      hang.threads, [&](const HungThread& row) { return row.thread == hang.stalled_thread; });
  if (!hang.threads.empty() && is_stuck_in_call(hang.threads[0]) &&
      (thread == hang.threads.end() || thread->call.empty())) {
    thread = hang.threads.begin();
  }
  Finding finding(FindingKind::kHang, evidence::HangNotInTrace{});
  finding.scope = trigger.scope();
  if (thread == hang.threads.end()) return finding;
  if (is_stuck_in_call(*thread)) {
    finding.evidence = evidence::StuckInCall{thread->thread, thread->call, thread->blocked_ns};
  } else {
    finding.evidence = evidence::StuckInHostCode{thread->thread};
  }
  if (!thread->scope.empty()) finding.scope = thread->scope;
  finding.stack = thread->stack;
  finding.worst = OccurrenceBeforeHang(hang, std::max(thread->blocked_ns, trigger.limit_ns()),
                                       thread->thread, format::kNoId);
  return finding;
}

}  // namespace

std::optional<Hang> DescribeHang(const AnalysisContext& context) {
  const model::Trace& trace = context.trace;
  if (trace.state.until_ns() < trace.state.snapshot().time_ns()) return std::nullopt;
  const std::optional<uint32_t> worker = WorkerBehindRange(trace);
  return Hang{ListThreads(trace, worker), ListUnfinishedLaunches(context),
              worker.value_or(trace.state.snapshot().thread()), trace.state.until_ns()};
}

Finding HangFinding(const pb::Snapshot& trigger, const Hang& hang) {
  Finding finding =
      hang.launches.empty() ? HungThreadFinding(trigger, hang) : OldestLaunchFinding(trigger, hang);
  finding.count = 1;
  return finding;
}

}  // namespace gpuscope::analysis
