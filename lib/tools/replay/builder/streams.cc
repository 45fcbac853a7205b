// Links each GPU operation to what it waited for, by going through the calls in the order in which
// they were made.
#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "tools/replay/builder/launch_waits.h"
#include "tools/replay/builder/queues.h"

namespace gpuscope::replay {
namespace {

using cuda_api::CallRole;
using model::kNoRow;

// An operation to queue, or else a call that queues none.
struct Submission {
  int64_t time_ns;
  uint32_t call;
  uint32_t operation;
};

struct Dependency {
  uint32_t task;
  EdgeKind kind;
  int64_t usual_lag_ns;
};
using Dependencies = absl::InlinedVector<Dependency, 4>;

class StreamLinker {
 public:
  StreamLinker(WindowBuild& build, const std::vector<const model::Wait*>& waits)
      : build_(build),
        graph_(build.graph),
        records_(build.trace.records),
        queues_(build),
        launch_waits_(build) {
    for (const model::Wait* wait : waits) waits_[wait->call] = wait;
  }

  void Link() {
    for (const Submission& next : ListSubmissions())
      next.operation == kNoTask ? Issue(next.call) : Submit(next.operation, next.time_ns);
    launch_waits_.Finish();
  }

 private:
  // The nodes of a launch that has several.
  struct OpenLaunch {
    uint32_t queued = 0;
    absl::flat_hash_map<uint64_t, uint32_t> nodes;  // tasks by id, if the graph's edges are known
    absl::flat_hash_map<uint32_t, uint32_t> last_by_lane;
  };

  // Two threads can race to queue work, so the order in which it ran decides. Work whose launch is
  // not in the window is queued before that of the next launch.
  std::vector<Submission> ListSubmissions() {
    std::vector<Submission> list;
    list.reserve(build_.operations.size());
    absl::flat_hash_map<uint32_t, uint32_t> first_launched;  // by lane
    for (const uint32_t index : build_.operations) {
      const format::Shape& shape = ShapeOf(index);
      Task& task = graph_.tasks[index];
      task.lane = queues_.Of(shape.device, shape.context, shape.stream).lane;
      if (task.call != kNoRow) first_launched.try_emplace(task.lane, index);
      list.push_back(task.call != kNoRow
                         ? Submission{graph_.calls[task.call].start_ns, task.call, index}
                     : first_launched.contains(task.lane) ? Submission{task.start_ns, 0, index}
                                                          : Submission{0, 0, index});
    }
    const auto is_earlier = [](const Submission& a, const Submission& b) {
      return std::tie(a.time_ns, a.call) < std::tie(b.time_ns, b.call);
    };
    std::vector<const Submission*> later(graph_.streams.size() - build_.first_stream);
    for (auto one = list.rbegin(); one != list.rend(); ++one) {
      const Submission*& next = later[graph_.tasks[one->operation].lane - build_.first_stream];
      if (next != nullptr && is_earlier(*next, *one))
        *one = {next->time_ns, next->call, one->operation};
      next = &*one;
    }
    for (uint32_t call = build_.first_call; call < graph_.calls.size(); ++call) {
      if (graph_.calls[call].operations == 0)
        list.push_back({graph_.calls[call].start_ns, call, kNoTask});
    }
    if (!absl::c_is_sorted(list, is_earlier)) absl::c_stable_sort(list, is_earlier);
    return list;
  }

  const format::Shape& ShapeOf(uint32_t task) const {
    return build_.trace.ShapeOf(records_.operations[graph_.tasks[task].operation]);
  }

  void Issue(uint32_t position) {
    const Call& call = graph_.calls[position];
    const auto found = waits_.find(call.row);
    const model::Wait* const wait = found == waits_.end() ? nullptr : found->second;
    Issuer& issuer = queues_.IssuerOf(call);
    if (call.info.role == CallRole::kSync || call.info.role == CallRole::kFree ||
        call.wait_kind == WaitKind::kPolls) {
      LinkWait(build_, queues_, position, wait);
    } else if (call.info.Has(cuda_api::kLinksStreams)) {
      const bool is_known = wait != nullptr && wait->recorded_stream != format::kNoId;
      is_known ? QueueEventWait(call, *wait) : void(++issuer.unknown_events);
    } else if (call.info.Has(cuda_api::kRecordsEvent) && issuer.last_task != kNoTask) {
      issuer.RecordEvent();
    } else if (call.info.Has(cuda_api::kQueuesHostFunction)) {
      issuer.host_function = position;
      if (issuer.last_task != kNoTask) queues_.OfTask(issuer.last_task).host_function = position;
    }
  }

  void QueueEventWait(const Call& call, const model::Wait& wait) {
    const uint32_t target = queues_.EventTarget(wait, INT64_MAX);
    if (target == kNoTask) return;
    Queue& queue = queues_.Of(wait.device, wait.sync.context, wait.sync.stream);
    const uint32_t tail = queues_.Tail(queue);
    const uint32_t join =
        build_.AddJoin(std::max(build_.EndNs(target), tail == kNoTask ? 0 : build_.EndNs(tail)));
    build_.AddEdge(target, join, EdgeKind::kEvent);
    if (tail != kNoTask) build_.AddEdge(tail, join, EdgeKind::kStream);
    queues_.Append(queue, join, call.start_ns);
  }

  int64_t ReadyNs(const Dependency& one) const {
    return std::min(build_.EndNs(one.task), format::kMaxTimeNs) + one.usual_lag_ns;
  }
  // Null if there are none.
  const Dependency* Last(const Dependencies& all) const {
    const auto last = absl::c_max_element(
        all, [&](const Dependency& a, const Dependency& b) { return ReadyNs(a) < ReadyNs(b); });
    return last == all.end() ? nullptr : &*last;
  }

  Dependencies StreamDependencies(uint32_t task) {
    const Task& operation = graph_.tasks[task];
    const Queue& queue = queues_.OfTask(task);
    const int64_t gap_ns = graph_.costs.gap_ns;
    Dependencies all;
    if (const uint32_t tail = queues_.Tail(queue); tail != kNoTask)
      all.push_back({tail, EdgeKind::kStream, gap_ns});
    for (const uint32_t other : queues_.ImplicitTargets(queue, operation.start_ns))
      all.push_back({other, EdgeKind::kDefaultStream, gap_ns});
    if (operation.call == kNoRow) return all;
    Issuer& issuer = queues_.IssuerOf(graph_.calls[operation.call]);
    // Long copies in one direction share the link, even on different streams.
    if (operation.engine == Engine::kUpload || operation.engine == Engine::kDownload) {
      uint32_t& last =
          operation.engine == Engine::kUpload ? issuer.last_upload : issuer.last_download;
      const uint32_t other =
          operation.duration_ns >= kMaxLagNs ? std::exchange(last, task) : kNoTask;
      if (other != kNoTask && graph_.tasks[other].lane != operation.lane &&
          ShapeOf(other).device == ShapeOf(task).device &&
          build_.EndNs(other) <= operation.start_ns) {
        all.push_back({other, EdgeKind::kEngine, gap_ns});
      }
    }
    // For each wait, the latest event that came in time on one more stream.
    uint32_t unknown = std::exchange(issuer.unknown_events, 0);
    graph_.has_guessed_edges |= unknown > 0;
    for (auto event = issuer.events.begin(); unknown > 0 && event != issuer.events.end(); ++event) {
      const uint32_t lane = graph_.tasks[event->task].lane;
      const auto is_on_lane = [&](const Dependency& one) {
        return graph_.tasks[one.task].lane == lane;
      };
      if (lane == operation.lane || build_.EndNs(event->task) > operation.start_ns ||
          absl::c_any_of(all, is_on_lane))
        continue;
      all.push_back({event->task, EdgeKind::kEvent, gap_ns});
      event->links_streams = true;
      --unknown;
    }
    return all;
  }

  absl::Span<const format::GraphEdge> EdgesInto(uint64_t node) const {
    const auto [first, last] = std::equal_range(
        records_.graph_edges.begin(), records_.graph_edges.end(), format::GraphEdge{node},
        [](const auto& a, const auto& b) { return a.node < b.node; });
    return {records_.graph_edges.data() + (first - records_.graph_edges.begin()),
            static_cast<size_t>(last - first)};
  }

  // A later node of a launch follows its graph's edges. Without those, it follows the node that
  // ended last before it. A node that follows none starts with the first.
  void LinkLaterNode(uint32_t task, OpenLaunch& launch) {
    const Task& node = graph_.tasks[task];
    const int64_t gap_ns = graph_.costs.gap_ns;
    Dependencies all;
    for (const format::GraphEdge& edge :
         EdgesInto(records_.operations[node.operation].graph_node)) {
      if (const auto found = launch.nodes.find(edge.predecessor); found != launch.nodes.end())
        all.push_back({found->second, EdgeKind::kEvent, gap_ns});
    }
    const auto previous = launch.last_by_lane.find(node.lane);
    if (all.empty()) {
      if (previous != launch.last_by_lane.end())
        all.push_back({previous->second, EdgeKind::kStream, gap_ns});
      const uint32_t other =
          queues_.JustEnded(node.start_ns, all.empty() ? 0 : build_.EndNs(all[0].task), node.lane);
      if (other != kNoTask && graph_.tasks[other].call == node.call)
        all.push_back({other, EdgeKind::kEvent, gap_ns});
    }
    if (all.empty()) {
      return build_.AddEdgeFromStart(graph_.calls[node.call].first_operation, task,
                                     EdgeKind::kEvent);
    }
    AddEdges(all, task);
  }

  // The last dependency decides the start, so its lag is the recorded one.
  void AddEdges(const Dependencies& all, uint32_t task) {
    const Dependency* const last = Last(all);
    for (const Dependency& one : all)
      build_.AddEdge(one.task, task, one.kind, &one == last ? INT64_MAX : one.usual_lag_ns);
  }

  // Puts a task of its own in front of an operation that started late. On a stream that was empty,
  // the delay is taken for part of the launch, as when the GPU has to wake up.
  void AddDelay(uint32_t task, Dependencies all, uint32_t host_function, int64_t queued_ns) {
    const Dependency last = *Last(all);
    const int64_t ready_ns = std::max(ReadyNs(last), int64_t{0});
    Task delay{{ready_ns, graph_.tasks[task].start_ns - ready_ns}};
    delay.kind = host_function == kNoRow ? TaskKind::kUnknownWork : TaskKind::kHostFunction;
    delay.call = host_function;
    delay.lane = graph_.tasks[task].lane;
    delay.steady = graph_.tasks[task].steady;
    delay.weight = graph_.tasks[task].weight;
    const uint32_t added = build_.AddTask(delay);
    if (host_function == kNoRow && last.kind == EdgeKind::kLaunch) {
      AddEdges({last}, added);
      all[Last(all) - all.data()] = {added, EdgeKind::kLaunch, 0};
      return AddEdges(all, task);
    }
    AddEdges(all, added);
    queues_.Append(queues_.OfTask(task), added, queued_ns);
    build_.AddEdge(added, task, EdgeKind::kStream);
  }

  void LinkFirstNode(uint32_t task, int64_t queued_ns) {
    const Task operation = graph_.tasks[task];
    Queue& queue = queues_.OfTask(task);
    Dependencies all = StreamDependencies(task);
    uint32_t host_function = std::exchange(queue.host_function, kNoRow);
    // Work may have run in idle time of unknown cause, so no edit can shorten that time.
    const bool follows_unknown_time =
        build_.outline.after_unknown_time.contains(operation.operation);
    if (operation.call != kNoRow) {
      launch_waits_.Split(operation.call, queue, all.empty() ? kNoTask : Last(all)->task);
      const Call& call = graph_.calls[operation.call];
      const uint32_t own = std::exchange(queues_.IssuerOf(call).host_function, kNoRow);
      if (host_function == kNoRow) host_function = own;
      if (follows_unknown_time) {
        build_.AddEdge(call.task, task, EdgeKind::kLaunch, graph_.costs.latency_ns);
      } else {
        all.push_back({call.task, EdgeKind::kLaunch, graph_.costs.latency_ns});
      }
    }
    if (all.empty()) {
      graph_.tasks[task].pinned = true;
      return;
    }
    if (const int64_t ready_ns = ReadyNs(*Last(all));
        operation.start_ns - ready_ns > kSkewNs && host_function == kNoRow) {
      const uint32_t other = queues_.JustEnded(operation.start_ns, ready_ns, operation.lane);
      if (other != kNoTask) all.push_back({other, EdgeKind::kEvent, graph_.costs.gap_ns});
    }
    if (operation.start_ns - ReadyNs(*Last(all)) <= kMaxLagNs) return AddEdges(all, task);
    AddDelay(task, all, follows_unknown_time ? kNoRow : host_function, queued_ns);
  }

  // Whatever follows a launch on its stream waits for the nodes on the other streams too.
  void CloseLaunch(uint32_t position, const OpenLaunch& launch, int64_t queued_ns) {
    std::vector<uint32_t> ends;
    for (const auto& [lane, task] : launch.last_by_lane) ends.push_back(task);
    for (const auto& [id, task] : launch.nodes) ends.push_back(task);
    if (ends.size() == 1) return;
    absl::c_sort(ends);
    int64_t end_ns = 0;
    for (const uint32_t task : ends) end_ns = std::max(end_ns, build_.EndNs(task));
    const uint32_t join = build_.AddJoin(end_ns);
    Queue& queue = queues_.OfTask(graph_.calls[position].first_operation);
    for (const uint32_t task : ends)
      build_.AddEdge(task, join,
                     task == queues_.Tail(queue) ? EdgeKind::kStream : EdgeKind::kEvent);
    queues_.Append(queue, join, queued_ns);
    queues_.IssuerOf(graph_.calls[position]).last_task = join;
  }

  void Submit(uint32_t task, int64_t queued_ns) {
    const uint32_t position = graph_.tasks[task].call;
    const bool has_siblings = position != kNoRow && graph_.calls[position].operations > 1;
    OpenLaunch* const launch = has_siblings ? &open_launches_[position] : nullptr;
    const bool is_first = !has_siblings || graph_.calls[position].first_operation == task;
    is_first ? LinkFirstNode(task, queued_ns) : LinkLaterNode(task, *launch);
    queues_.Append(queues_.OfTask(task), task, queued_ns);
    if (position != kNoRow) queues_.IssuerOf(graph_.calls[position]).last_task = task;
    if (launch == nullptr) return;
    launch->last_by_lane[graph_.tasks[task].lane] = task;
    if (!records_.graph_edges.empty())
      launch->nodes[records_.operations[graph_.tasks[task].operation].graph_node] = task;
    if (++launch->queued < graph_.calls[position].operations) return;
    CloseLaunch(position, *launch, queued_ns);
    open_launches_.erase(position);
  }

  WindowBuild& build_;
  Graph& graph_;
  const format::Records& records_;
  Queues queues_;
  LaunchWaits launch_waits_;
  absl::flat_hash_map<uint32_t, const model::Wait*> waits_;  // by row of calls
  absl::flat_hash_map<uint32_t, OpenLaunch> open_launches_;  // by call
};

}  // namespace

void LinkStreams(WindowBuild& build, const std::vector<const model::Wait*>& waits) {
  StreamLinker(build, waits).Link();
}

}  // namespace gpuscope::replay
