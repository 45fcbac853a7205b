#include "tools/replay/schedule.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"

namespace gpuscope::replay {
namespace {

// A copy shares the link and the device's memory with whatever runs beside it. On an A100, uploads
// took 1.8 times as long once they overlapped matrix products.
constexpr double kCopySlowdown = 0.8;
constexpr double kCommunicationSlowdown = 0.3;

using Times = std::vector<std::pair<double, double>>;

// For each of the intervals, how much of it another one overlaps.
std::vector<double> OverlapsNs(const Times& times) {
  std::vector<std::pair<double, int>> changes;  // the interval's position + 1, negated for its end
  changes.reserve(2 * times.size());
  for (size_t i = 0; i < times.size(); ++i) {
    changes.emplace_back(times[i].first, static_cast<int>(i + 1));
    changes.emplace_back(times[i].second, -static_cast<int>(i + 1));
  }
  absl::c_stable_sort(changes);  // faster on runs that are in order already
  std::vector<double> overlaps_ns(times.size());
  double shared_ns = 0, now_ns = 0;
  int running = 0;
  for (const auto& [time_ns, change] : changes) {
    if (running > 1) shared_ns += time_ns - now_ns;
    now_ns = time_ns;
    running += change > 0 ? 1 : -1;
    overlaps_ns[std::abs(change) - 1] += change > 0 ? -shared_ns : shared_ns;
  }
  return overlaps_ns;
}

// Returns whether any of the tasks for which `slowdown` is above zero overlaps more than it did.
template <class Slowdown>
bool SlowNewOverlaps(const std::vector<uint32_t>& tasks, const Schedule& schedule,
                     Slowdown slowdown, Plan& plan) {
  const Graph& graph = *plan.graph;
  Times recorded, replayed;
  for (const uint32_t index : tasks) {
    const Task& task = graph.tasks[index];
    recorded.emplace_back(task.start_ns - graph.origin_ns, task.end_ns() - graph.origin_ns);
    replayed.emplace_back(schedule[index].start_ns, schedule[index].end_ns);
  }
  const std::vector<double> before_ns = OverlapsNs(recorded), after_ns = OverlapsNs(replayed);
  bool slows = false;
  for (size_t i = 0; i < tasks.size(); ++i) {
    const double extra_ns = (after_ns[i] - before_ns[i]) * slowdown(graph.tasks[tasks[i]]);
    if (extra_ns < 1) continue;
    plan.durations_ns[tasks[i]] += extra_ns;
    slows = true;
  }
  return slows;
}

bool SlowNewOverlaps(const Schedule& schedule, Plan& plan) {
  const Graph& graph = *plan.graph;
  absl::btree_map<std::pair<uint32_t, uint32_t>, std::vector<const Stream*>> by_device;
  for (const Stream& stream : graph.streams)
    by_device[{stream.window, stream.device}].push_back(&stream);
  bool slows = false;
  for (const auto& [device, streams] : by_device) {
    if (streams.size() == 1 && plan.added.empty()) continue;
    std::vector<uint32_t> all, kernels;
    for (const Stream* stream : streams) {
      for (const uint32_t index : stream->tasks) {
        const Task& task = graph.tasks[index];
        if (task.kind != TaskKind::kOperation) continue;
        all.push_back(index);
        if (task.engine == Engine::kCompute) kernels.push_back(index);
      }
    }
    slows |= SlowNewOverlaps(
        kernels, schedule, [](const Task& task) { return task.device_share; }, plan);
    if (all.size() == kernels.size()) continue;
    slows |= SlowNewOverlaps(
        all, schedule,
        [](const Task& task) {
          constexpr double kKernelSlowdown = 0.05;
          return task.engine == Engine::kCompute         ? kKernelSlowdown
                 : task.engine == Engine::kCommunication ? kCommunicationSlowdown
                                                         : kCopySlowdown;
        },
        plan);
  }
  return slows;
}

}  // namespace

Schedule Run(const Plan& plan) {
  const Graph& graph = *plan.graph;
  Schedule schedule(graph.tasks.size());
  for (const uint32_t index : graph.order) {
    const Task& task = graph.tasks[index];
    const auto recorded_ns = static_cast<double>(task.start_ns - graph.origin_ns);
    Slot slot{task.pinned ? recorded_ns : Plan::kCut};
    plan.ForEachEdge(index, [&](const Edge& edge, double lag_ns) {
      const Slot& from = schedule[edge.from];
      double ready_ns = (edge.from_start ? from.start_ns : from.end_ns) + lag_ns;
      if (lag_ns < 0 && !edge.from_start) {
        // If `from` was shortened, the overlap must not reach back before its start.
        const double into_ns = static_cast<double>(graph.tasks[edge.from].duration_ns) + lag_ns;
        ready_ns = std::max(ready_ns, from.start_ns + std::min(into_ns, 0.0));
      }
      // Of two waits in a row that end together, the first is the cause.
      if (ready_ns > slot.start_ns || (ready_ns == slot.start_ns && edge.kind == EdgeKind::kThread))
        slot = {ready_ns, 0, edge.from, edge.kind};
    });
    // An edit can leave a task on the GPU with no edges. Nothing then holds it back.
    if (slot.start_ns == Plan::kCut)
      slot.start_ns = graph.EdgesBegin(index) == graph.EdgesEnd(index) ? recorded_ns : 0;
    slot.end_ns = slot.start_ns + plan.durations_ns[index];
    schedule[index] = slot;
  }
  return schedule;
}

Schedule Run(Plan& plan, Outlook outlook) {
  Schedule schedule = Run(plan);
  return outlook == Outlook::kUnkind && SlowNewOverlaps(schedule, plan) ? Run(plan) : schedule;
}

std::vector<bool> CriticalPath(const Graph& graph, const Schedule& schedule) {
  std::vector<bool> critical(graph.tasks.size());
  std::vector<bool> is_continued(graph.tasks.size());
  for (const Span& span : graph.spans) is_continued[span.begin] = true;
  for (const Span& span : graph.spans) {
    if (is_continued[span.end]) continue;
    for (uint32_t task = span.end; task != kNoTask && !critical[task]; task = schedule[task].cause)
      critical[task] = true;
  }
  return critical;
}

}  // namespace gpuscope::replay
