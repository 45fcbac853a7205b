// Sorts the tasks that run during one step of a replay into lanes: one for each host thread, and
// one for each stream, including those that the edit adds.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/charts/bars.h"
#include "tools/replay/edit.h"
#include "tools/replay/schedule.h"

namespace gpuscope::analysis {

struct LaneId {
  enum class Kind : uint8_t { kThread, kStream, kStreamOfThread, kStreamOfEngine };

  bool operator<(const LaneId& other) const {
    return std::tuple(kind != Kind::kThread, device, kind, id) <
           std::tuple(other.kind != Kind::kThread, other.device, other.kind, other.id);
  }

  Kind kind = Kind::kThread;
  uint32_t device = format::kNoId;
  uint32_t id = 0;  // a thread, a stream or a replay::Engine
};

// One bar for each task, in order of start. Times count from the start of the step, and a bar's
// `name` is its task. The time for which a thread is blocked names the task that ends it.
using TaskLanes = std::map<LaneId, std::vector<Bar>>;

class TaskLaneSorter {
 public:
  // The arguments must outlive the sorter.
  TaskLaneSorter(const model::Trace& trace, const replay::Graph& graph, const replay::Edit& edit);

  TaskLanes Recorded(const replay::Schedule& schedule, const replay::Span& span) const {
    return Sort(schedule, span, /*is_edited=*/false);
  }
  TaskLanes Predicted(const replay::Schedule& schedule, const replay::Span& span) const {
    return Sort(schedule, span, /*is_edited=*/true);
  }

 private:
  // What the edit does to a task.
  struct TaskChange {
    bool resized = false;
    bool unblocked = false;
    LaneId::Kind stream = LaneId::Kind::kStream;
  };

  void MarkSharedStreams();
  uint32_t LauncherOf(const replay::Task& task) const;
  LaneId StreamOf(uint32_t index, bool is_edited) const;
  BarKind KindOf(const replay::Task& task) const;
  TaskLanes Sort(const replay::Schedule& schedule, const replay::Span& span, bool is_edited) const;

  const model::Trace& trace_;
  const replay::Graph& graph_;
  std::vector<TaskChange> changes_;  // by task
};

}  // namespace gpuscope::analysis
