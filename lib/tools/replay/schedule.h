// Runs a plan forward, and finds its critical path.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/replay/plan.h"

namespace gpuscope::replay {

// When a task runs in a replay, from Graph::origin_ns.
struct Slot {
  double start_ns = 0;
  double end_ns = 0;
  uint32_t cause = kNoTask;  // the task that decided its start
  EdgeKind edge = EdgeKind::kThread;
};
using Schedule = std::vector<Slot>;  // by task

Schedule Run(const Plan& plan);

// Runs the plan, and under the unkind outlook also slows the work that newly overlaps.
Schedule Run(Plan& plan, Outlook outlook);

inline double LengthNs(const Schedule& schedule, const Span& span) {
  return schedule[span.end].end_ns - schedule[span.begin].end_ns;
}

// By task: whether it lies on the chain of tasks that decides when the steps end.
std::vector<bool> CriticalPath(const Graph& graph, const Schedule& schedule);

}  // namespace gpuscope::replay
