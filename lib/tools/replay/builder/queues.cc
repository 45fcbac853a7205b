#include "tools/replay/builder/queues.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace gpuscope::replay {

Queues::Queues(WindowBuild& build)
    : build_(build), graph_(build.graph), issuers_(graph_.threads.size() - build.first_thread) {
  // Other profilers do not say which streams block, and PyTorch's do not.
  if (!build.trace.state.imported_from().empty()) return;
  for (const format::Stream& stream : build.trace.records.streams) {
    if (stream.non_blocking == 0) kinds_[{stream.context, stream.stream}] = Queue::Kind::kBlocking;
  }
  for (const pb::Context& context : build.trace.state.contexts())
    kinds_[{context.id(), context.default_stream()}] = Queue::Kind::kLegacyDefault;
}

Queue& Queues::Of(uint32_t device, uint32_t context, uint32_t stream) {
  const auto [position, is_new] = positions_.try_emplace({context, stream}, queues_.size());
  if (is_new) {
    Queue& queue = queues_.emplace_back();
    queue.lane = static_cast<uint32_t>(graph_.streams.size());
    queue.context = context;
    if (const auto kind = kinds_.find({context, stream}); kind != kinds_.end())
      queue.kind = kind->second;
    graph_.streams.push_back({{}, device, stream, build_.first_stream});
  }
  return queues_[position->second];
}

Queue* Queues::Find(uint32_t context, uint32_t stream) {
  const auto position = positions_.find({context, stream});
  return position == positions_.end() ? nullptr : &queues_[position->second];
}

void Queues::Append(Queue& queue, uint32_t task, int64_t queued_ns) {
  constexpr size_t kMaxRecent = 64;
  graph_.tasks[task].lane = queue.lane;
  graph_.streams[queue.lane].tasks.push_back(task);
  queue.queued_ns.push_back(queued_ns);
  const uint32_t position = queue.lane - build_.first_stream;
  auto known = absl::c_find(recent_, position);
  if (known == recent_.end()) {
    if (recent_.size() == kMaxRecent) recent_.pop_back();
    known = recent_.insert(recent_.end(), position);
  }
  std::rotate(recent_.begin(), known, std::next(known));
}

uint32_t Queues::Tail(const Queue& queue) const {
  const std::vector<uint32_t>& tasks = graph_.streams[queue.lane].tasks;
  return tasks.empty() ? kNoTask : tasks.back();
}

uint32_t Queues::LastTask(const Queue& queue, int64_t queued_ns, int64_t ended_ns) const {
  const std::vector<uint32_t>& tasks = graph_.streams[queue.lane].tasks;
  const auto has_ended = [&](uint32_t task) { return build_.EndNs(task) - ended_ns <= kSkewNs; };
  auto end = tasks.end();
  if (!tasks.empty() && queue.queued_ns.back() > queued_ns)
    end =
        tasks.begin() + (absl::c_upper_bound(queue.queued_ns, queued_ns) - queue.queued_ns.begin());
  if (end != tasks.begin() && !has_ended(*std::prev(end)))
    end = std::partition_point(tasks.begin(), end, has_ended);
  return end == tasks.begin() ? kNoTask : *std::prev(end);
}

Targets Queues::ImplicitTargets(const Queue& queue, int64_t ended_ns) const {
  Targets targets;
  if (queue.kind == Queue::Kind::kIndependent) return targets;
  for (const uint32_t position : recent_) {
    const Queue& other = queues_[position];
    if (other.context != queue.context || other.kind == queue.kind ||
        other.kind == Queue::Kind::kIndependent) {
      continue;
    }
    if (build_.EndNs(Tail(other)) <= ended_ns) targets.push_back(Tail(other));
  }
  return targets;
}

uint32_t Queues::EventTarget(const model::Wait& wait, int64_t ended_ns) {
  const Queue* queue = Find(wait.recorded_context, wait.recorded_stream);
  // PyTorch's profiler names the event's stream, but not its device.
  for (auto next = recent_.begin(); queue == nullptr && next != recent_.end(); ++next) {
    if (graph_.streams[queues_[*next].lane].id == wait.recorded_stream) queue = &queues_[*next];
  }
  if (queue == nullptr) return kNoTask;
  if (call_starts_ns_.empty()) {
    for (const Call& call : absl::MakeConstSpan(graph_.calls).subspan(build_.first_call)) {
      if (call.row == model::kNoRow) continue;
      call_starts_ns_.emplace_back(build_.trace.records.calls[call.row].correlation, call.start_ns);
    }
    absl::c_sort(call_starts_ns_);
  }
  // The settings may have left out the call that recorded the event. The one before it will do.
  const auto later =
      absl::c_upper_bound(call_starts_ns_, std::pair(wait.recorded_correlation, INT64_MAX));
  return LastTask(*queue, later == call_starts_ns_.begin() ? 0 : std::prev(later)->second,
                  ended_ns);
}

uint32_t Queues::JustEnded(int64_t time_ns, int64_t after_ns, uint32_t other_than) const {
  constexpr size_t kMaxTries = 4;
  const size_t ended = build_.EndedBy(time_ns);
  for (size_t back = 1; back <= std::min(ended, kMaxTries); ++back) {
    const uint32_t task = build_.operations_by_end[ended - back];
    if (build_.EndNs(task) <= after_ns || time_ns - build_.EndNs(task) > kMaxLagNs) break;
    if (graph_.tasks[task].lane != other_than) return task;
  }
  return kNoTask;
}

}  // namespace gpuscope::replay
