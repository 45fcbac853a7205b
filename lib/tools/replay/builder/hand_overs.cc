// Links the tasks along each thread, and finds where one thread waits for another.
//
// A trace does not record locks or queues. So a long stretch of host code is taken for a wait if it
// ends just after something ends on another thread, and does so nearly every time that it runs.
#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "tools/replay/builder/window_build.h"

namespace gpuscope::replay {
namespace {

constexpr int64_t kMinHandOverWaitNs = 100'000;
constexpr int64_t kUsualWakeUpNs = 200'000;

// A task's place among those of its thread.
struct HostEvent {
  int64_t time_ns;  // the task's end
  uint32_t lane;
  uint32_t position;
};

class HandOverFinder {
 public:
  explicit HandOverFinder(WindowBuild& build)
      : build_(build), graph_(build.graph), has_steps_(graph_.threads.size()) {
    for (const StepMarks& marks : build.marks) has_steps_[graph_.tasks[marks.begin].lane] = true;
    for (uint32_t lane = build.first_thread; lane < graph_.threads.size(); ++lane) {
      const std::vector<uint32_t>& tasks = graph_.threads[lane].tasks;
      for (uint32_t position = 0; position < tasks.size(); ++position) {
        if (graph_.tasks[tasks[position]].kind != TaskKind::kJoin)
          events_.push_back({build.EndNs(tasks[position]), lane, position});
      }
    }
    absl::c_stable_sort(events_,
                        [](const auto& a, const auto& b) { return a.time_ns < b.time_ns; });
  }

  void Link() {
    struct Site {
      size_t stretches = 0;
      // By the thread of the source: pairs of a stretch and its source.
      absl::btree_map<uint32_t, std::vector<std::pair<uint32_t, uint32_t>>> sources;
    };
    absl::btree_map<std::tuple<uint32_t, uint32_t, uint32_t, uint32_t>, Site> sites;
    for (size_t i = 0; i < events_.size(); ++i) {
      const Task& stretch = TaskAt(events_[i]);
      if (stretch.kind != TaskKind::kHostCode || stretch.duration_ns < kMinHandOverWaitNs) continue;
      Site& site = sites[{stretch.lane, PathOf(stretch), NeighbourKey(events_[i], -1),
                          NeighbourKey(events_[i], 1)}];
      ++site.stretches;
      if (const uint32_t source = SourceOf(i); source != kNoTask)
        site.sources[graph_.tasks[source].lane].emplace_back(IndexAt(events_[i]), source);
    }
    for (const auto& [key, site] : sites) {
      for (const auto& [lane, pairs] : site.sources) {
        if (pairs.size() < 2 || pairs.size() * 10 < site.stretches * 7) continue;
        for (const auto& [stretch, source] : pairs) HandOver(source, stretch);
      }
    }
  }

 private:
  uint32_t IndexAt(const HostEvent& event) const {
    return graph_.threads[event.lane].tasks[event.position];
  }
  const Task& TaskAt(const HostEvent& event) const { return graph_.tasks[IndexAt(event)]; }
  uint32_t PathOf(const Task& task) const { return build_.trace.PathOfScope(task.scope); }

  // Null at either end of the thread.
  const Task* Neighbour(const HostEvent& event, int direction) const {
    const std::vector<uint32_t>& tasks = graph_.threads[event.lane].tasks;
    for (size_t at = event.position + direction; at < tasks.size(); at += direction) {
      if (graph_.tasks[tasks[at]].kind != TaskKind::kJoin) return &graph_.tasks[tasks[at]];
    }
    return nullptr;
  }

  // Tells apart the stretches of one scope by the calls around them.
  uint32_t NeighbourKey(const HostEvent& event, int direction) const {
    const Task* const task = Neighbour(event, direction);
    return task == nullptr || task->call == model::kNoRow ? 0 : graph_.calls[task->call].name;
  }

  // The task of another thread whose end the stretch at `events_[last]` may have waited for. Any
  // event would be near by chance on a thread that has many, so there must be few around it.
  uint32_t SourceOf(size_t last) const {
    constexpr size_t kMaxTries = 16;
    constexpr int64_t kQuietPerLag = 5;
    const Task& stretch = TaskAt(events_[last]);
    const int64_t max_lag_ns =
        std::max(std::min(kUsualWakeUpNs, stretch.duration_ns / 2), stretch.duration_ns / 10);
    for (size_t back = 1; back <= std::min(last, kMaxTries); ++back) {
      const HostEvent& event = events_[last - back];
      const int64_t lag_ns = stretch.end_ns() - event.time_ns;
      if (lag_ns > max_lag_ns) break;
      // Threads that each run a loop of their own keep time with each other without any hand-over.
      if (event.lane == stretch.lane || (has_steps_[event.lane] && has_steps_[stretch.lane]))
        continue;
      const Task& source = TaskAt(event);
      if (stretch.scope != model::kNoRow && PathOf(source) == PathOf(stretch)) continue;
      const Task* const next = Neighbour(event, 1);
      const int64_t quiet_ns = next == nullptr ? INT64_MAX : next->end_ns() - source.start_ns;
      if (lag_ns > 0 && quiet_ns / kQuietPerLag > lag_ns && quiet_ns >= kMinHandOverWaitNs)
        return IndexAt(event);
    }
    return kNoTask;
  }

  void HandOver(uint32_t source, uint32_t stretch) {
    Task& task = graph_.tasks[stretch];
    const int64_t start_ns = build_.EndNs(source);
    static_cast<format::Interval&>(task) = {start_ns, task.end_ns() - start_ns};
    task.kind = TaskKind::kHandOver;
    build_.AddEdge(source, stretch, EdgeKind::kHandOver);
    graph_.has_guessed_edges = true;
  }

  WindowBuild& build_;
  Graph& graph_;
  std::vector<bool> has_steps_;  // by lane
  std::vector<HostEvent> events_;
};

}  // namespace

void LinkThreads(WindowBuild& build) {
  Graph& graph = build.graph;
  const auto threads = absl::MakeSpan(graph.threads).subspan(build.first_thread);
  for (Thread& thread : threads) {
    std::vector<uint32_t> with_waits;
    with_waits.reserve(thread.tasks.size());
    for (const uint32_t task : thread.tasks) {
      with_waits.push_back(task);
      const uint32_t call = graph.tasks[task].call;
      if (call != model::kNoRow && graph.calls[call].wait != kNoTask)
        with_waits.push_back(graph.calls[call].wait);
    }
    thread.tasks = std::move(with_waits);
    if (!thread.tasks.empty()) graph.tasks[thread.tasks[0]].pinned = true;
  }
  if (threads.size() > 1) HandOverFinder(build).Link();
  for (const Thread& thread : threads) {
    for (size_t i = 1; i < thread.tasks.size(); ++i)
      build.AddEdge(thread.tasks[i - 1], thread.tasks[i], EdgeKind::kThread);
  }
}

}  // namespace gpuscope::replay
