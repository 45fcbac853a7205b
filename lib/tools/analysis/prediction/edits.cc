#include "tools/analysis/prediction/edits.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "core/model/pageable.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/intervals.h"

namespace gpuscope::analysis {
namespace {

using replay::ByOutlook;
using replay::kNoTask;
using replay::TaskKind;
using replay::WaitKind;

double DurationOf(const replay::Graph& graph, uint32_t task) {
  return static_cast<double>(graph.tasks[task].duration_ns);
}

void StopBlocking(const Pricer& pricer, const replay::Call& call, replay::Edit& edit) {
  // A sync that returns later than this was waiting for something that the trace does not show.
  constexpr double kMaxWakeUpNs = 500'000;
  const replay::Graph& graph = pricer.graph;
  if (call.wait != kNoTask) {
    edit.unblocked.push_back(call.wait);
    const double ns = DurationOf(graph, call.wait);
    const bool stays = call.wait_kind == WaitKind::kFree ||
                       (call.wait_kind == WaitKind::kSync && ns > kMaxWakeUpNs);
    edit.Scale(call.wait, stays ? ByOutlook{1, 1, 0} : ByOutlook::Always(0));
  }
  if (call.operations == 0) return;
  const replay::Task& operation = graph.tasks[call.first_operation];
  const format::Shape& shape =
      pricer.trace.ShapeOf(pricer.trace.records.operations[operation.operation]);
  const bool is_pageable = model::IsPageableCopy(shape);
  const double head_ns = DurationOf(graph, call.task);
  const double launch_ns = std::min(head_ns, static_cast<double>(graph.costs.launch_ns));
  const double ns = DurationOf(graph, call.first_operation);
  // The program may have to move its data to or from the pinned buffer itself. That is the step
  // which sets the speed of a pageable copy, so it would take as long as the copy did.
  const double staging_ns = call.wait == kNoTask ? head_ns : head_ns + ns;
  edit.Resize(graph, call.task, {launch_ns, is_pageable ? staging_ns : launch_ns, launch_ns});
  if (!is_pageable) return;
  const double pinned_ns = static_cast<double>(shape.bytes) / kHostLinkBytesPerNs;
  edit.Resize(graph, call.first_operation,
              {ns, ns, shape.bytes == 0 ? ns : std::min(ns, pinned_ns)});
}

// Adds the host code of the operator around `call` to `removed_ns`, unless it launches kernels.
void CollectOperator(const Pricer& pricer, const replay::Call& call, uint32_t scope,
                     absl::btree_map<uint32_t, int64_t>& removed_ns) {
  const replay::Graph& graph = pricer.graph;
  const format::Scope& time = pricer.trace.records.scopes[scope];
  const replay::Thread& thread = graph.threads[graph.tasks[call.task].lane];
  uint32_t begin = call.task, end = call.task;
  while (begin > thread.begin && graph.tasks[begin].start_ns > time.start_ns) --begin;
  while (end < thread.end && graph.tasks[end].start_ns < time.end_ns()) ++end;
  for (uint32_t index = begin; index < end; ++index) {
    const replay::Task& task = graph.tasks[index];
    if (task.kind == TaskKind::kCall && task.end_ns() > time.start_ns &&
        graph.calls[task.call].info.Has(cuda_api::kQueuesKernels)) {
      return;
    }
  }
  for (uint32_t index = begin; index < end; ++index) {
    const replay::Task& task = graph.tasks[index];
    const int64_t ns = OverlapNs(task, time);
    if (task.kind == TaskKind::kHostCode && ns <= kMaxDispatchNs) removed_ns[index] += ns;
  }
}

uint32_t DeviceOf(const replay::Graph& graph, uint32_t task) {
  return graph.streams[graph.tasks[task].lane].device;
}

bool DevicesPassData(const Pricer& pricer) {
  const replay::Graph& graph = pricer.graph;
  if (absl::c_all_of(graph.streams, [&](const replay::Stream& one) {
        return one.device == graph.streams[0].device;
      }))
    return false;
  return absl::c_any_of(graph.edges, [&](const replay::Edge& edge) {
    return (edge.kind == replay::EdgeKind::kEvent &&
            DeviceOf(graph, edge.from) != DeviceOf(graph, edge.to)) ||
           graph.tasks[edge.to].engine == replay::Engine::kCommunication;
  });
}

}  // namespace

void KeepOrderOfDevices(const Pricer& pricer, absl::Span<const uint32_t> calls,
                        replay::Edit& edit) {
  if (!DevicesPassData(pricer)) return;
  const replay::Graph& graph = pricer.graph;
  uint32_t awaited = kNoTask;  // the work that ended last, of all that the thread has waited for
  uint32_t thread = kNoTask;
  std::vector<uint32_t> followed(graph.streams.size(), kNoTask);  // by stream
  const uint32_t* next = calls.begin();
  for (uint32_t position = 0; position < graph.calls.size(); ++position) {
    const replay::Call& call = graph.calls[position];
    if (const uint32_t lane = graph.tasks[call.task].lane; std::exchange(thread, lane) != lane)
      awaited = kNoTask;
    if (awaited != kNoTask && call.operations > 0 &&
        DeviceOf(graph, call.first_operation) != DeviceOf(graph, awaited) &&
        graph.tasks[awaited].end_ns() <= graph.tasks[call.first_operation].start_ns &&
        std::exchange(followed[graph.tasks[call.first_operation].lane], awaited) != awaited) {
      edit.ordered.emplace_back(awaited, call.first_operation);
    }
    if (next == calls.end() || *next != position) continue;
    ++next;
    if (call.wait == kNoTask) continue;
    for (uint32_t i = graph.EdgesBegin(call.wait); i < graph.EdgesEnd(call.wait); ++i) {
      const replay::Edge& edge = graph.edges[i];
      if (edge.kind == replay::EdgeKind::kAwait &&
          (awaited == kNoTask || graph.tasks[edge.from].end_ns() > graph.tasks[awaited].end_ns()))
        awaited = edge.from;
    }
  }
}

replay::Edit RemoveWaits(const Pricer& pricer, absl::Span<const uint32_t> calls) {
  const replay::Graph& graph = pricer.graph;
  replay::Edit edit;
  absl::btree_map<uint32_t, int64_t> removed_ns;  // by task
  uint32_t previous = model::kNoRow;
  for (const uint32_t position : calls) {
    const replay::Call& call = graph.calls[position];
    StopBlocking(pricer, call, edit);
    const uint32_t scope = OutermostOperator(pricer.trace, call.scope);
    if (scope != model::kNoRow && std::exchange(previous, scope) != scope)
      CollectOperator(pricer, call, scope, removed_ns);
  }
  for (const auto& [task, ns] : removed_ns) {
    const double whole_ns = DurationOf(graph, task);
    const double rest_ns = std::max(whole_ns - static_cast<double>(ns), 0.0);
    // The interpreter's own cost of calling the operator may go too.
    constexpr double kCallingNs = 2'000;
    edit.Resize(graph, task, {rest_ns, whole_ns, std::max(rest_ns - kCallingNs, 0.0)});
  }
  return edit;
}

replay::Edit RemoveCalls(const replay::Graph& graph, absl::Span<const uint32_t> calls) {
  replay::Edit edit;
  for (const uint32_t position : calls) {
    const replay::Call& call = graph.calls[position];
    edit.Scale(call.task, ByOutlook::Always(0));
    if (call.wait == kNoTask) continue;
    edit.Scale(call.wait, ByOutlook::Always(0));
    edit.unblocked.push_back(call.wait);
  }
  return edit;
}

absl::flat_hash_set<uint32_t> LaunchingScopes(const Pricer& pricer) {
  absl::flat_hash_set<uint32_t> scopes = {model::kNoRow};
  for (const replay::Call& call : pricer.graph.calls) {
    if (call.operations == 0) continue;
    uint32_t scope = pricer.graph.tasks[call.task].scope;
    while (scopes.insert(scope).second) scope = pricer.trace.scope_parent[scope];
  }
  return scopes;
}

void ReplayAsGraph(const replay::Graph& graph, uint32_t begin, uint32_t end, replay::Edit& edit) {
  constexpr double kGraphLaunchNs = 10'000;
  constexpr double kUnkindNsPerNode = 1'000;
  uint32_t launch = kNoTask;
  double nodes = 0;
  for (uint32_t index = begin; index < end; ++index) {
    const replay::Task& task = graph.tasks[index];
    if (task.kind == TaskKind::kHostCode) {
      edit.Scale(index, {0, task.duration_ns > kMaxDispatchNs ? 1.0 : 0.0, 0});
    } else if (task.kind == TaskKind::kCall) {
      const replay::Call& call = graph.calls[task.call];
      nodes += call.operations;
      edit.unblocked.push_back(index);
      if (call.wait != kNoTask) {
        edit.unblocked.push_back(call.wait);
        edit.Scale(call.wait, ByOutlook::Always(0));
      }
      const bool is_first = launch == kNoTask && call.operations > 0 && task.duration_ns > 0;
      is_first ? void(launch = index) : edit.Scale(index, ByOutlook::Always(0));
    }
  }
  if (launch == kNoTask) return;
  edit.Resize(graph, launch,
              {kGraphLaunchNs, 2 * kGraphLaunchNs + nodes * kUnkindNsPerNode, kGraphLaunchNs / 2});
}

void AddCostOfGraphs(const replay::Graph& graph, replay::Edit& edit) {
  constexpr double kUnkindFactor = 1.02;
  constexpr double kUnkindCopiesNs = 30'000;
  std::vector<bool> is_in_graph(graph.tasks.size()), is_launch(graph.tasks.size());
  for (const uint32_t task : edit.unblocked) is_in_graph[task] = true;
  for (const auto& [task, factor] : edit.scalings) is_launch[task] = factor.likely > 0;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Task& task = graph.tasks[index];
    if (task.kind != TaskKind::kOperation || task.call == model::kNoRow) continue;
    const replay::Call& call = graph.calls[task.call];
    if (!is_in_graph[call.task]) continue;
    const double ns = DurationOf(graph, index);
    for (uint32_t i = graph.EdgesBegin(index); i < graph.EdgesEnd(index); ++i) {
      const uint32_t before = graph.edges[i].from;
      if (graph.tasks[before].kind == TaskKind::kUnknownWork &&
          graph.tasks[before].duration_ns <= kMaxDispatchNs)
        edit.Scale(before, {1, 1, 0});
    }
    const bool is_first = is_launch[call.task] && call.first_operation == index;
    edit.Resize(graph, index, {ns, ns * kUnkindFactor + (is_first ? kUnkindCopiesNs : 0), ns});
  }
}

replay::Edit OverlapTransfers(const Pricer& pricer, absl::Span<const uint32_t> calls) {
  const replay::Graph& graph = pricer.graph;
  std::vector<bool> is_chosen(graph.calls.size());
  for (const uint32_t call : calls) is_chosen[call] = true;
  std::vector<uint32_t> moved, waits;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Task& task = graph.tasks[index];
    if (task.kind != TaskKind::kOperation || task.engine == replay::Engine::kCompute ||
        task.call == model::kNoRow || !is_chosen[task.call]) {
      continue;
    }
    moved.push_back(index);
    const replay::Call& call = graph.calls[task.call];
    if (call.first_operation != index || call.info.role == cuda_api::CallRole::kLaunchGraph)
      continue;
    if (task.engine != replay::Engine::kCommunication) waits.push_back(task.call);
    const uint32_t next = task.call + 1;
    if (task.engine == replay::Engine::kUpload && next < graph.calls.size() &&
        graph.calls[next].wait_kind == WaitKind::kSync &&
        graph.tasks[graph.calls[next].task].lane == graph.tasks[call.task].lane) {
      waits.push_back(next);
    }
  }
  replay::Edit edit;
  for (const uint32_t call : waits) StopBlocking(pricer, graph.calls[call], edit);
  edit.moved = std::move(moved);
  return edit;
}

}  // namespace gpuscope::analysis
