#include "core/model/trace.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/cuda_api/calls.h"
#include "core/format/graph_edges.h"
#include "core/model/attribution.h"
#include "core/model/backward_stacks.h"
#include "core/model/call_classifier.h"
#include "core/model/nccl/calls.h"
#include "core/model/nccl/labels.h"
#include "core/model/sorting.h"

namespace gpuscope::model {
namespace {

// Rows of calls by correlation id. CUPTI's ids are consecutive, so an array usually serves; a hash
// map takes over where they are sparse.
class CallIndex {
 public:
  explicit CallIndex(const std::vector<format::Call>& calls) {
    constexpr uint64_t kMaxIdsPerCall = 8;
    uint64_t before_first = UINT64_MAX;
    uint64_t last = 0;
    for (const format::Call& call : calls) {
      before_first = std::min(before_first, call.correlation - 1);  // 0 wraps, and is left out
      last = std::max(last, call.correlation);
    }
    if (last == 0) return;
    first_ = before_first + 1;
    if ((last - first_) / kMaxIdsPerCall < calls.size()) {
      dense_.assign(last - before_first, kNoRow);
    } else {
      sparse_.reserve(calls.size());
    }
  }

  // If an id is added twice, the first row wins.
  void Add(uint64_t correlation, uint32_t row) {
    if (correlation == 0) return;
    if (dense_.empty()) {
      sparse_.try_emplace(correlation, row);
    } else if (uint32_t& known = dense_[correlation - first_]; known == kNoRow) {
      known = row;
    }
  }

  uint32_t Find(uint64_t correlation) const {
    if (correlation - first_ < dense_.size()) return dense_[correlation - first_];
    const auto found = sparse_.find(correlation);
    return found == sparse_.end() ? kNoRow : found->second;
  }

 private:
  uint64_t first_ = 0;
  std::vector<uint32_t> dense_;
  absl::flat_hash_map<uint64_t, uint32_t> sparse_;
};

void ClipAndSortScopes(Window window, std::vector<format::Scope>& scopes) {
  SortRowsByThread(scopes, [](const format::Scope& a, const format::Scope& b) {
    if (a.start_ns != b.start_ns) return a.start_ns < b.start_ns;
    // A parent is written after its children; of two with equal times, it must come first.
    return a.duration_ns != b.duration_ns ? a.duration_ns > b.duration_ns : &a > &b;
  });
  for (format::Scope& scope : scopes) {
    if (scope.state == pb::SCOPE_CLOSED && scope.end_ns() > window.to_ns)
      scope.state = pb::SCOPE_OPEN;
    const bool open_to_edge = scope.state == pb::SCOPE_OPEN && window.to_ns != format::kMaxTimeNs;
    const int64_t end_ns = open_to_edge ? window.to_ns : scope.end_ns();
    scope.start_ns = std::max(scope.start_ns, window.from_ns);
    scope.duration_ns = std::max(end_ns - scope.start_ns, int64_t{0});
  }
}

bool IsInside(const format::Call& inner, const format::Call& outer) {
  if (inner.domain != pb::CALL_DRIVER || outer.domain != pb::CALL_RUNTIME) return false;
  return inner.thread == outer.thread &&
         ((inner.correlation == outer.correlation) ||
          (inner.start_ns < outer.end_ns() && inner.end_ns() <= outer.end_ns()));
}

// Keeps the outermost calls. An inner call's id then leads to the call around it.
CallIndex SortAndIndexCalls(std::vector<format::Call>& calls) {
  SortRowsByThread(calls, [](const format::Call& a, const format::Call& b) {
    return std::tie(a.start_ns, a.domain, a.correlation) <
           std::tie(b.start_ns, b.domain, b.correlation);
  });
  CallIndex index(calls);
  uint32_t kept = 0;
  for (const format::Call& call : calls) {
    const uint64_t correlation = call.correlation;
    if (kept == 0 || !IsInside(call, calls[kept - 1])) calls[kept++] = call;
    index.Add(correlation, kept - 1);
  }
  calls.resize(kept);
  return index;
}

std::vector<Wait> ResolveWaits(Trace& trace, const CallIndex& calls) {
  absl::flat_hash_map<uint32_t, uint32_t> devices;
  for (const pb::Context& context : trace.state.contexts())
    devices[context.id()] = context.device();
  std::vector<format::Sync> syncs = std::move(trace.records.syncs);
  SortRows(syncs, [](const auto& a, const auto& b) { return a.correlation < b.correlation; });
  absl::flat_hash_map<uint32_t, const format::Sync*> last_record;  // by event
  CallClassifier classifier(trace.records);
  std::vector<Wait> waits;
  waits.reserve(absl::c_count_if(
      syncs, [](const format::Sync& sync) { return sync.kind != pb::SYNC_EVENT_RECORD; }));
  for (const format::Sync& sync : syncs) {
    if (sync.kind == pb::SYNC_EVENT_RECORD) {
      if (sync.event != format::kNoId) last_record[sync.event] = &sync;
      continue;
    }
    // A poll such as cudaEventQuery leaves a sync record too, but is no wait. If polls were not
    // recorded, that record has no call.
    const uint32_t call = calls.Find(sync.correlation);
    if (call == kNoRow) continue;
    if (classifier.Classify(trace.records.calls[call]).Has(cuda_api::kPolls)) continue;
    Wait& wait = waits.emplace_back(Wait{sync, call});
    if (const auto device = devices.find(sync.context); device != devices.end()) {
      wait.device = device->second;
    }
    if (const auto record = last_record.find(sync.event); record != last_record.end()) {
      wait.recorded_context = record->second->context;
      wait.recorded_stream = record->second->stream;
      wait.recorded_correlation = record->second->correlation;
    }
  }
  return waits;
}

void JoinStacks(Trace& trace, const CallIndex& calls) {
  trace.call_stack.resize(trace.records.calls.size());
  for (const format::CallStack& row : trace.records.call_stacks) {
    if (const uint32_t call = calls.Find(row.correlation); call != kNoRow) {
      trace.call_stack[call] = row.stack;
    }
  }
  auto& sampled = trace.sampled_stacks;
  for (const format::CallStack& row : trace.records.launch_stacks) {
    const uint32_t call = calls.Find(row.correlation);
    if (call != kNoRow && row.stack != 0) sampled.emplace_back(call, row.stack);
  }
  SortRows(sampled, [](const auto& a, const auto& b) { return a.first < b.first; });
  const auto same_call = [](const auto& a, const auto& b) { return a.first == b.first; };
  sampled.erase(std::unique(sampled.begin(), sampled.end(), same_call), sampled.end());
}

void SortUnjoinedRows(format::Records& records) {
  SortRows(records.memory_samples,
           [](const auto& a, const auto& b) { return a.time_ns < b.time_ns; });
  SortRows(records.poll_runs, [](const auto& a, const auto& b) {
    return std::tie(a.thread, a.start_ns) < std::tie(b.thread, b.start_ns);
  });
  SortRows(records.stack_samples, [](const auto& a, const auto& b) {
    return std::tie(a.thread, a.time_ns) < std::tie(b.thread, b.time_ns);
  });
  SortRows(records.off_cpu, [](const auto& a, const auto& b) {
    return std::tie(a.start_ns, a.thread) < std::tie(b.start_ns, b.thread);
  });
  format::SortEdges(records.graph_edges);
}

// A call that had not returned lasts to the end, like a scope that is still open.
void AddOpenCalls(int64_t until_ns, format::Records& records) {
  if (records.open_calls.empty()) return;
  absl::flat_hash_set<uint64_t> returned;
  for (const format::Call& call : records.calls) returned.insert(call.correlation);
  for (format::Call call : records.open_calls) {
    if (call.correlation != 0 && returned.contains(call.correlation)) continue;
    call.duration_ns = std::clamp(until_ns, call.start_ns, format::kMaxTimeNs) - call.start_ns;
    records.calls.push_back(call);
  }
}

// A snapshot includes the allocations that were live at its start. Their times may be hours old,
// and would stretch every timeline.
void MoveEarlyAllocationsToStart(Trace& trace) {
  const int64_t start_ns = trace.state.start_ns();
  for (format::MemoryEvent& event : trace.records.memory) {
    event.time_ns = std::max(event.time_ns, start_ns);
  }
  for (MemoryChange& change : trace.memory.changes) {
    change.time_ns = std::max(change.time_ns, start_ns);
  }
}

}  // namespace

Trace BuildTrace(pb::State state, format::Records records, Window window, MemoryLedger& ledger) {
  Trace trace;
  trace.state = std::move(state);
  trace.window = window;
  trace.records = std::move(records);
  for (const pb::LossTotal& loss : trace.state.losses())
    trace.losses[loss.reason()] += loss.count();

  ClipAndSortScopes(window, trace.records.scopes);
  AddGroupScopes(trace.records);
  AddOpenCalls(trace.state.until_ns(), trace.records);
  const CallIndex calls = SortAndIndexCalls(trace.records.calls);
  SortRows(trace.records.operations, [](const auto& a, const auto& b) {
    return std::tie(a.start_ns, a.correlation, a.graph_node) <
           std::tie(b.start_ns, b.correlation, b.graph_node);
  });
  trace.operation_call.reserve(trace.records.operations.size());
  for (const format::Operation& operation : trace.records.operations) {
    trace.operation_call.push_back(calls.Find(operation.correlation));
  }
  AttributeToScopes(trace);
  LabelCollectives(trace);
  trace.waits = ResolveWaits(trace, calls);
  JoinStacks(trace, calls);
  AddCallersOfBackward(trace);
  trace.memory = ledger.Replay(trace.records);
  for (const format::MemoryEvent& event : trace.records.memory) {
    const uint32_t call = trace.memory_call.emplace_back(calls.Find(event.correlation));
    trace.memory_scope.push_back(call == kNoRow ? InnermostScope(trace, event.thread, event.time_ns)
                                                : trace.call_scope[call]);
  }
  if (trace.state.has_snapshot()) MoveEarlyAllocationsToStart(trace);
  SortUnjoinedRows(trace.records);
  return trace;
}

}  // namespace gpuscope::model
