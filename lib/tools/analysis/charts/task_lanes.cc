#include "tools/analysis/charts/task_lanes.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "tools/analysis/intervals.h"
#include "tools/replay/prediction.h"

namespace gpuscope::analysis {
namespace {

// The run's critical path. A task that nothing is known to hold up ends that path, so a step before
// such a task gets the chain that decides its own end.
std::vector<bool> CriticalPathThrough(const replay::Graph& graph, const replay::Schedule& schedule,
                                      const replay::Span& span) {
  std::vector<bool> critical = replay::CriticalPath(graph, schedule);
  const double begin_ns = schedule[span.begin].end_ns, end_ns = schedule[span.end].end_ns;
  for (size_t task = 0; task < schedule.size(); ++task) {
    if (critical[task] && schedule[task].start_ns < end_ns && schedule[task].end_ns > begin_ns)
      return critical;
  }
  for (uint32_t task = span.end; task != replay::kNoTask; task = schedule[task].cause)
    critical[task] = true;
  return critical;
}

}  // namespace

TaskLaneSorter::TaskLaneSorter(const model::Trace& trace, const replay::Graph& graph,
                               const replay::Edit& edit)
    : trace_(trace), graph_(graph), changes_(graph.tasks.size()) {
  for (const auto& [task, factor] : edit.scalings) changes_[task].resized |= factor.likely != 1;
  for (const uint32_t task : edit.dropped) changes_[task].resized = true;
  for (const uint32_t task : edit.unblocked) changes_[task].unblocked = true;
  if (edit.endless_queues) {
    for (const replay::Edge& edge : graph.edges)
      changes_[edge.to].unblocked |= edge.kind == replay::EdgeKind::kQueue;
  }
  if (edit.own_streams) MarkSharedStreams();
  for (const uint32_t task : edit.moved) changes_[task].stream = LaneId::Kind::kStreamOfEngine;
}

// Where each thread has a stream already, nothing moves.
void TaskLaneSorter::MarkSharedStreams() {
  for (const replay::Stream& stream : graph_.streams) {
    absl::flat_hash_set<uint32_t> threads;
    for (const uint32_t task : stream.tasks) threads.insert(LauncherOf(graph_.tasks[task]));
    threads.erase(format::kNoId);
    if (threads.size() < 2) continue;
    for (const uint32_t task : stream.tasks) {
      if (LauncherOf(graph_.tasks[task]) != format::kNoId)
        changes_[task].stream = LaneId::Kind::kStreamOfThread;
    }
  }
}

uint32_t TaskLaneSorter::LauncherOf(const replay::Task& task) const {
  if (task.call == model::kNoRow) return format::kNoId;
  return graph_.threads[graph_.tasks[graph_.calls[task.call].task].lane].id;
}

LaneId TaskLaneSorter::StreamOf(uint32_t index, bool is_edited) const {
  const replay::Task& task = graph_.tasks[index];
  const replay::Stream& stream = graph_.streams[task.lane];
  const LaneId::Kind kind = is_edited ? changes_[index].stream : LaneId::Kind::kStream;
  if (kind == LaneId::Kind::kStreamOfThread) return {kind, stream.device, LauncherOf(task)};
  if (kind == LaneId::Kind::kStreamOfEngine)
    return {kind, stream.device, static_cast<uint32_t>(task.engine)};
  return {kind, stream.device, stream.id};
}

BarKind TaskLaneSorter::KindOf(const replay::Task& task) const {
  switch (task.kind) {
    case replay::TaskKind::kCall:
    case replay::TaskKind::kWait:
      return BarKind::kCall;
    case replay::TaskKind::kOperation:
      return BarKindOf(trace_.ShapeOf(trace_.records.operations[task.operation]));
    case replay::TaskKind::kHostFunction:
      return BarKind::kHostFunction;
    case replay::TaskKind::kUnknownWork:
      return BarKind::kUnknownWork;
    default:
      return BarKind::kHostCode;
  }
}

TaskLanes TaskLaneSorter::Sort(const replay::Schedule& schedule, const replay::Span& span,
                               bool is_edited) const {
  const std::vector<bool> critical = CriticalPathThrough(graph_, schedule, span);
  const double origin_ns = schedule[span.begin].end_ns;
  const format::Interval step = Between(0, replay::RoundNs(LengthNs(schedule, span)));
  TaskLanes lanes;
  const auto add = [&](LaneId lane, double from_ns, double to_ns, Bar bar, bool is_critical) {
    static_cast<format::Interval&>(bar) =
        Between(replay::RoundNs(from_ns - origin_ns), replay::RoundNs(to_ns - origin_ns));
    const int64_t shown_ns = OverlapNs(bar, step);
    if (shown_ns == 0) return;
    bar.covered_ns = bar.duration_ns;
    bar.critical_ns = is_critical ? shown_ns : 0;
    lanes[lane].push_back(bar);
  };
  for (const replay::Thread& thread : graph_.threads) {
    const LaneId lane{LaneId::Kind::kThread, format::kNoId, thread.id};
    const replay::Slot* previous = nullptr;
    for (const uint32_t index : thread.tasks) {
      const replay::Task& task = graph_.tasks[index];
      const replay::Slot& slot = schedule[index];
      const TaskChange change = changes_[index];
      // Before a pinned task, the thread waits for work and not for anything in the trace.
      if (previous != nullptr && task.IsOnHost() && !task.pinned) {
        add(lane, previous->end_ns, slot.start_ns, {{}, index, BarKind::kBlocked, change.unblocked},
            critical[index] && slot.edge == replay::EdgeKind::kThread);
      }
      add(lane, slot.start_ns, slot.end_ns, {{}, index, KindOf(task), change.resized},
          critical[index]);
      previous = &slot;
    }
  }
  for (const replay::Stream& stream : graph_.streams) {
    for (const uint32_t index : stream.tasks) {
      const replay::Task& task = graph_.tasks[index];
      if (!task.IsOnStream()) continue;
      const bool is_changed =
          changes_[index].resized || changes_[index].stream != LaneId::Kind::kStream;
      add(StreamOf(index, is_edited), schedule[index].start_ns, schedule[index].end_ns,
          {{}, index, KindOf(task), is_changed}, critical[index]);
    }
  }
  const auto by_start = [](const Bar& a, const Bar& b) { return a.start_ns < b.start_ns; };
  for (auto& [lane, bars] : lanes) {
    if (!absl::c_is_sorted(bars, by_start)) absl::c_stable_sort(bars, by_start);
  }
  return lanes;
}

}  // namespace gpuscope::analysis
