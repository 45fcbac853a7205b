// Finds the GPU work for which a call waited. Where the trace does not say, the times decide: a
// call cannot have waited for work that ended after it returned.
#include <algorithm>

#include "tools/replay/builder/queues.h"

namespace gpuscope::replay {
namespace {

class TargetFinder {
 public:
  TargetFinder(WindowBuild& build, Queues& queues, const Call& call)
      : build_(build), queues_(queues), call_(call), issuer_(queues.IssuerOf(call)) {}

  Targets Recorded(const model::Wait& wait) {
    if (wait.sync.kind == pb::SYNC_CONTEXT) {
      return Drained([&](const Queue& queue) { return queue.context == wait.sync.context; });
    }
    if (wait.sync.kind == pb::SYNC_EVENT) return Only(queues_.EventTarget(wait, call_.end_ns()));
    const Queue* const queue = queues_.Find(wait.sync.context, wait.sync.stream);
    if (queue == nullptr) return {};
    Targets targets = queues_.ImplicitTargets(*queue, call_.end_ns());
    const uint32_t own = queues_.LastTask(*queue, INT64_MAX, call_.end_ns());
    if (own != kNoTask) targets.push_back(own);
    return targets;
  }

  Targets OfAllStreams() {
    return Drained([](const Queue&) { return true; });
  }

  // The stream that was last to empty during the call, or else the one that the thread used last.
  Targets OfOneStream() {
    const uint32_t latest = Latest(OfAllStreams());
    if (issuer_.last_task == kNoTask) return Only(latest);
    const uint32_t own = queues_.Tail(queues_.OfTask(issuer_.last_task));
    const bool other_explains_more = latest != kNoTask && build_.EndNs(latest) > call_.start_ns &&
                                     build_.EndNs(latest) - build_.EndNs(own) > kSkewNs;
    return Only(HasEnded(own) && !other_explains_more ? own : latest);
  }

  // The latest event that had ended. One that a stream waits for has its purpose already, so it
  // counts only if it explains why the call blocked.
  Targets OfOneEvent() {
    Targets ended;
    for (const Issuer::Event& event : issuer_.events) {
      if (HasEnded(event.task) &&
          (!event.links_streams || build_.EndNs(event.task) > call_.start_ns))
        ended.push_back(event.task);
    }
    return ended.empty() && issuer_.events.empty() ? OfOneStream() : Only(Latest(ended));
  }

  uint32_t Latest(const Targets& tasks) const {
    const auto latest = absl::c_max_element(
        tasks, [&](uint32_t a, uint32_t b) { return build_.EndNs(a) < build_.EndNs(b); });
    return latest == tasks.end() ? kNoTask : *latest;
  }

 private:
  static Targets Only(uint32_t task) { return task == kNoTask ? Targets() : Targets{task}; }

  // A call that returned at once waited for nothing, so it gets no allowance for the clocks.
  bool HasEnded(uint32_t task) const {
    const bool is_instant =
        call_.duration_ns < kSkewNs / 2 && call_.info.Has(cuda_api::kNamesEvent);
    return build_.EndNs(task) - call_.end_ns() <= (is_instant ? 0 : kSkewNs);
  }

  template <class Accept>
  Targets Drained(Accept accept) {
    Targets targets;
    for (const uint32_t position : queues_.recent()) {
      const uint32_t tail = queues_.Tail(queues_[position]);
      if (accept(queues_[position]) && HasEnded(tail)) targets.push_back(tail);
    }
    return targets;
  }

  WindowBuild& build_;
  Queues& queues_;
  const Call& call_;
  const Issuer& issuer_;
};

bool NamesItsTarget(const model::Wait* wait) {
  if (wait == nullptr) return false;
  return wait->sync.kind == pb::SYNC_CONTEXT ||
         (wait->sync.kind == pb::SYNC_STREAM && wait->sync.stream != format::kNoId) ||
         (wait->sync.kind == pb::SYNC_EVENT && wait->recorded_stream != format::kNoId);
}

// A sync that outlasts the work on a stream with a callback was waiting for the callback.
void AddHostFunction(WindowBuild& build, Queues& queues, const Call& call, uint32_t& target) {
  Queue& queue = queues.OfTask(target);
  if (queue.host_function == model::kNoRow || queues.Tail(queue) != target) return;
  const uint32_t queuing = std::exchange(queue.host_function, model::kNoRow);
  const uint32_t launch = build.graph.calls[queuing].task;
  const int64_t start_ns = std::max(build.EndNs(target), build.EndNs(launch));
  if (call.end_ns() - std::max(start_ns, call.start_ns) <= kMaxLagNs) return;
  Task task{{start_ns, call.end_ns() - kSkewNs - start_ns}};
  task.kind = TaskKind::kHostFunction;
  task.call = queuing;
  task.steady = build.graph.tasks[launch].steady;
  task.weight = build.graph.tasks[launch].weight;
  const uint32_t added = build.AddTask(task);
  build.AddEdge(target, added, EdgeKind::kStream);
  build.AddEdge(launch, added, EdgeKind::kLaunch);
  queues.Append(queue, target = added, call.start_ns);
}

}  // namespace

void Block(WindowBuild& build, uint32_t position, WaitKind kind, int64_t head_ns,
           const Targets& targets) {
  Call& call = build.graph.calls[position];
  Task& head = build.graph.tasks[call.task];
  head.duration_ns = std::clamp(head_ns, int64_t{0}, call.duration_ns);
  Task wait = head;
  wait.kind = TaskKind::kWait;
  wait.start_ns = head.end_ns();
  for (const uint32_t target : targets)
    wait.start_ns = std::clamp(build.EndNs(target), wait.start_ns, call.end_ns());
  wait.duration_ns = call.end_ns() - wait.start_ns;
  call.wait = build.AddTask(wait);
  call.wait_kind = kind;
  for (const uint32_t target : targets)
    build.AddEdge(target, call.wait,
                  kind == WaitKind::kFullQueue ? EdgeKind::kQueue : EdgeKind::kAwait);
}

void LinkWait(WindowBuild& build, Queues& queues, uint32_t position, const model::Wait* wait) {
  Call& call = build.graph.calls[position];
  TargetFinder finder(build, queues, call);
  if (call.info.role == cuda_api::CallRole::kFree)
    return Block(build, position, WaitKind::kFree, 0, finder.OfAllStreams());
  const bool polls = call.wait_kind == WaitKind::kPolls;
  const bool is_known = NamesItsTarget(wait);
  Targets targets = is_known                                   ? finder.Recorded(*wait)
                    : call.info.Has(cuda_api::kWaitsForDevice) ? finder.OfAllStreams()
                    : call.info.Has(cuda_api::kNamesEvent)     ? finder.OfOneEvent()
                                                               : finder.OfOneStream();
  const uint32_t latest = finder.Latest(targets);
  const int64_t explained_ns =
      latest == kNoTask ? call.start_ns : std::max(call.start_ns, build.EndNs(latest));
  if (polls && explained_ns == call.start_ns) {
    call.wait_kind = WaitKind::kNone;
    return;
  }
  build.graph.has_guessed_edges |=
      !is_known && !polls && build.graph.streams.size() > build.first_stream + 1;
  if (!polls && call.end_ns() - explained_ns > kMaxLagNs) {
    if (const uint32_t other = queues.JustEnded(call.end_ns(), explained_ns, kNoTask);
        other != kNoTask) {
      targets.push_back(other);
    } else {
      for (uint32_t& target : targets) AddHostFunction(build, queues, call, target);
    }
  }
  Block(build, position, polls ? WaitKind::kPolls : WaitKind::kSync, 0, targets);
  call.target_is_guess =
      !is_known && call.info.Has(cuda_api::kNamesEvent) && explained_ns == call.start_ns;
}

}  // namespace gpuscope::replay
