#include "tools/replay/plan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace gpuscope::replay {
namespace {

bool IsBetweenOperations(EdgeKind kind) {
  return kind == EdgeKind::kStream || kind == EdgeKind::kDefaultStream || kind == EdgeKind::kEvent;
}

// How long the task started after its launch for no known reason.
double LateNs(const Graph& graph, uint32_t task) {
  for (uint32_t i = graph.EdgesBegin(task); i < graph.EdgesEnd(task); ++i) {
    const Task& from = graph.tasks[graph.edges[i].from];
    if (graph.edges[i].kind == EdgeKind::kLaunch && from.kind == TaskKind::kUnknownWork)
      return static_cast<double>(from.duration_ns);
  }
  return 0;
}

// Where the GPU ran dry, the trace does not show how closely its work would follow on, nor whether
// work that started late would still do so behind other work.
void VaryHiddenGaps(Outlook outlook, Plan& plan) {
  constexpr double kUnkindExtraNs = 1'000;
  const Graph& graph = *plan.graph;
  for (size_t i = 0; i < graph.edges.size(); ++i) {
    const Edge& edge = graph.edges[i];
    if (edge.kind != EdgeKind::kStream) continue;
    const auto distance_ns =
        static_cast<double>(graph.tasks[edge.to].start_ns - graph.tasks[edge.from].end_ns());
    if (edge.lag_ns >= distance_ns) continue;
    plan.lags_ns[i] =
        outlook == Outlook::kKind
            ? edge.lag_ns / 2
            : std::min(edge.lag_ns + kUnkindExtraNs + LateNs(graph, edge.to), distance_ns);
  }
}

void Unblock(uint32_t task, Plan& plan) {
  const Graph& graph = *plan.graph;
  for (uint32_t i = graph.EdgesBegin(task); i < graph.EdgesEnd(task); ++i) {
    const EdgeKind kind = graph.edges[i].kind;
    if (kind == EdgeKind::kAwait || kind == EdgeKind::kQueue) plan.lags_ns[i] = Plan::kCut;
  }
}

bool WaitsForOwnWork(const Graph& graph, const Edge& edge) {
  return edge.kind == EdgeKind::kAwait && graph.tasks[edge.from].call == graph.tasks[edge.to].call;
}

// Divides each stream into one lane for the tasks that stay and one for each engine's moved tasks.
void MoveToOwnStreams(const std::vector<uint32_t>& moved, Plan& plan) {
  const Graph& graph = *plan.graph;
  std::vector<uint8_t> lane(graph.tasks.size());  // 0 for a task that stays
  for (const uint32_t task : moved) lane[task] = static_cast<uint8_t>(graph.tasks[task].engine);
  using Tails = std::array<uint32_t, kEngines>;
  absl::flat_hash_map<uint32_t, Tails> tails_at;  // by task, from the stream's first moved task on
  const auto gap_ns = static_cast<double>(graph.costs.gap_ns);
  for (const Stream& stream : graph.streams) {
    Tails tails;
    tails.fill(kNoTask);
    Tails last_of_engine = tails;
    uint32_t previous = kNoTask;
    bool has_moved = false;
    for (const uint32_t task : stream.tasks) {
      const uint32_t tail = std::exchange(tails[lane[task]], task);
      if (tail != kNoTask && tail != previous) plan.AddEdge(tail, task, EdgeKind::kStream, gap_ns);
      // An engine does one transfer at a time, whichever stream it is on.
      const auto engine = static_cast<size_t>(graph.tasks[task].engine);
      const uint32_t other = std::exchange(last_of_engine[engine], task);
      if (engine != 0 && other != kNoTask && lane[other] != lane[task])
        plan.AddEdge(other, task, EdgeKind::kStream, gap_ns);
      has_moved |= lane[task] != 0;
      if (has_moved) tails_at[task] = tails;
      previous = task;
    }
  }
  for (size_t i = 0; i < graph.edges.size(); ++i) {
    const Edge& edge = graph.edges[i];
    if (plan.lags_ns[i] == Plan::kCut || edge.from_start || edge.kind == EdgeKind::kQueue ||
        edge.kind == EdgeKind::kEngine)
      continue;
    const bool is_on_gpu = IsBetweenOperations(edge.kind);
    if (is_on_gpu && lane[edge.from] != lane[edge.to]) plan.lags_ns[i] = Plan::kCut;
    const auto tails = edge.kind == EdgeKind::kStream ? tails_at.end() : tails_at.find(edge.from);
    if (tails == tails_at.end() || WaitsForOwnWork(graph, edge)) continue;
    // The host still waits for all that the stream held, and another stream for its own kind.
    for (size_t other = 0; other < kEngines; ++other) {
      const uint32_t tail = tails->second[other];
      if (tail != kNoTask && tail != edge.from && (!is_on_gpu || other == lane[edge.to]))
        plan.AddEdge(tail, edge.to, edge.kind, std::min(edge.lag_ns, is_on_gpu ? gap_ns : 0.0));
    }
  }
  // Without its stream's order, a node of a graph is held only by its launch.
  for (const uint32_t task : moved) {
    const uint32_t call = graph.tasks[task].call;
    if (call != model::kNoRow && graph.calls[call].operations > 1)
      plan.AddEdge(graph.calls[call].task, task, EdgeKind::kLaunch, 0);
  }
}

// Kernels that run side by side share the device, so they slow down once they need more than all
// of it.
void GiveThreadsOwnStreams(Plan& plan) {
  const Graph& graph = *plan.graph;
  const auto thread_of = [&](uint32_t index) {
    const Task& task = graph.tasks[index];
    return task.IsOnHost()              ? task.lane
           : task.call == model::kNoRow ? kNoTask
                                        : graph.tasks[graph.calls[task.call].task].lane;
  };
  absl::flat_hash_map<uint32_t, absl::flat_hash_map<uint32_t, std::vector<uint32_t>>> own_tasks;
  absl::flat_hash_map<uint32_t, absl::flat_hash_set<uint32_t>> threads_of_device;
  std::vector<uint32_t> position(graph.tasks.size());
  for (uint32_t lane = 0; lane < graph.streams.size(); ++lane) {
    const std::vector<uint32_t>& tasks = graph.streams[lane].tasks;
    for (uint32_t i = 0; i < tasks.size(); ++i) {
      position[tasks[i]] = i;
      if (const uint32_t thread = thread_of(tasks[i]); thread != kNoTask) {
        own_tasks[lane][thread].push_back(tasks[i]);
        threads_of_device[graph.streams[lane].device].insert(graph.threads[thread].id);
      }
    }
  }
  for (size_t i = 0; i < graph.edges.size(); ++i) {
    const Edge& edge = graph.edges[i];
    const bool is_by_stream = edge.kind == EdgeKind::kStream || edge.kind == EdgeKind::kAwait;
    if (plan.lags_ns[i] == Plan::kCut || (!is_by_stream && edge.kind != EdgeKind::kDefaultStream))
      continue;
    const uint32_t thread = thread_of(edge.to);
    if (thread == kNoTask || thread_of(edge.from) == kNoTask || thread_of(edge.from) == thread)
      continue;
    plan.lags_ns[i] = Plan::kCut;
    const std::vector<uint32_t>& own = own_tasks[graph.tasks[edge.from].lane][thread];
    const auto later = std::partition_point(own.begin(), own.end(), [&](uint32_t task) {
      return position[task] < position[edge.from];
    });
    if (later != own.begin()) plan.AddEdge(*std::prev(later), edge.to, edge.kind, edge.lag_ns);
  }
  for (const Stream& stream : graph.streams) {
    const auto threads = static_cast<double>(threads_of_device[stream.device].size());
    for (const uint32_t task : stream.tasks)
      plan.durations_ns[task] *= std::max(threads * graph.tasks[task].device_share, 1.0);
  }
}

}  // namespace

Plan::Plan(const Graph& source, const Edit& edit, Outlook outlook) : graph(&source) {
  durations_ns.reserve(source.tasks.size());
  for (const Task& task : source.tasks)
    durations_ns.push_back(static_cast<double>(task.duration_ns));
  lags_ns.reserve(source.edges.size());
  for (const Edge& edge : source.edges)
    lags_ns.push_back(edit.endless_queues && edge.kind == EdgeKind::kQueue ? kCut : edge.lag_ns);
  if (outlook != Outlook::kLikely) VaryHiddenGaps(outlook, *this);
  for (const auto& [task, factor] : edit.scalings) durations_ns[task] *= factor[outlook];
  for (const uint32_t task : edit.unblocked) Unblock(task, *this);
  if (outlook == Outlook::kKind) {
    for (const Call& call : source.calls) {
      if (call.target_is_guess) Unblock(call.wait, *this);
    }
  }
  for (const uint32_t task : edit.dropped) {
    durations_ns[task] = 0;
    for (uint32_t i = source.EdgesBegin(task); i < source.EdgesEnd(task); ++i)
      lags_ns[i] = std::min(lags_ns[i], 0.0);
  }
  if (!edit.moved.empty()) MoveToOwnStreams(edit.moved, *this);
  if (outlook != Outlook::kKind) {
    for (const auto& [first, second] : edit.ordered)
      AddEdge(first, second, EdgeKind::kEvent, static_cast<double>(source.costs.gap_ns));
  }
  if (edit.own_streams) GiveThreadsOwnStreams(*this);
}

void Plan::AddEdge(uint32_t from, uint32_t to, EdgeKind kind, double lag_ns) {
  if (added.empty()) last_added.assign(graph->tasks.size(), kNoTask);
  added.push_back({{lag_ns, from, to, kind}, last_added[to]});
  last_added[to] = static_cast<uint32_t>(added.size() - 1);
}

}  // namespace gpuscope::replay
