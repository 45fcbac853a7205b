// What the passes that build one window's part of the graph share. They run in the order in which
// they are declared here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/call_classifier.h"
#include "tools/replay/builder/outline.h"
#include "tools/replay/graph.h"

namespace gpuscope::replay {

// How far the host's clock and the GPU's may disagree about the order of two events.
inline constexpr int64_t kSkewNs = 10'000;

// The points on its thread at which a step begins and ends.
struct StepMarks {
  uint32_t begin = kNoTask;
  uint32_t end = kNoTask;
  uint32_t resume = kNoTask;  // where work arrived, if the step follows time with none
};

struct WindowBuild {
  uint32_t AddTask(const Task& task) {
    graph.tasks.push_back(task);
    return static_cast<uint32_t>(graph.tasks.size() - 1);
  }
  uint32_t AddJoin(int64_t time_ns) { return AddTask({{time_ns, 0}}); }
  int64_t EndNs(uint32_t task) const { return graph.tasks[task].end_ns(); }
  // The lag is `lag_ns`, or the recorded distance if that is less.
  void AddEdge(uint32_t from, uint32_t to, EdgeKind kind, int64_t lag_ns = 0) {
    const int64_t distance_ns = graph.tasks[to].start_ns - EndNs(from);
    graph.edges.push_back({static_cast<double>(std::min(lag_ns, distance_ns)), from, to, kind});
  }
  void AddEdgeFromStart(uint32_t from, uint32_t to, EdgeKind kind) {
    const int64_t lag_ns = graph.tasks[to].start_ns - graph.tasks[from].start_ns;
    graph.edges.push_back({static_cast<double>(lag_ns), from, to, kind, true});
  }
  // Threads that work in turn have the same key.
  uint32_t ThreadKey(uint32_t thread) const {
    return outline.threads_in_turn.contains(thread) ? UINT32_MAX : thread;
  }

  const model::Trace& trace;
  const Outline& outline;
  const Window& window;
  model::CallClassifier& classifier;
  Graph& graph;
  // Where the window's part of each of the graph's lists begins.
  const uint32_t first_call = static_cast<uint32_t>(graph.calls.size());
  const uint32_t first_thread = static_cast<uint32_t>(graph.threads.size());
  const uint32_t first_stream = static_cast<uint32_t>(graph.streams.size());

  std::vector<StepMarks> marks = {};                         // by step of the window
  std::vector<uint32_t> operations = {};                     // tasks, in order of their starts
  std::vector<uint32_t> operations_by_end = {};              // the same, in order of their ends
  absl::flat_hash_map<uint32_t, uint32_t> call_of_row = {};  // a position in Graph::calls

  // How many of `operations_by_end` have ended by `time_ns`.
  size_t EndedBy(int64_t time_ns) const {
    return absl::c_partition_point(operations_by_end,
                                   [&](uint32_t task) { return EndNs(task) <= time_ns; }) -
           operations_by_end.begin();
  }
};

// Adds a task for each call and each stretch of host code, and fills `marks`.
void AddThreads(WindowBuild& build);
// Adds a task for each of these rows of operations, which are in order.
void AddOperations(WindowBuild& build, const std::vector<uint32_t>& rows);
// Adds the edges into GPU work and out of it, and splits the calls that block.
void LinkStreams(WindowBuild& build, const std::vector<const model::Wait*>& waits);
// Adds the edges along each thread, and those from one thread to another.
void LinkThreads(WindowBuild& build);
void AddSpans(WindowBuild& build);

}  // namespace gpuscope::replay
