#include "tools/replay/builder/outline.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/base/tally.h"
#include "core/model/page_migration.h"
#include "tools/replay/builder/window_build.h"

namespace gpuscope::replay {
namespace {

using model::kNoRow;

// The first window that ends after `time_ns`.
size_t WindowFrom(const std::vector<Window>& windows, int64_t time_ns) {
  return absl::c_partition_point(windows, [&](const Window& w) { return w.end_ns() <= time_ns; }) -
         windows.begin();
}

// By window: the operations that it launched, and some that were still queued when it began.
std::vector<std::vector<uint32_t>> OperationsOfWindows(const model::Trace& trace,
                                                       const std::vector<Window>& windows) {
  // A host that nothing holds back can be any number of launches ahead.
  constexpr size_t kMaxEarlierOperations = 4096;
  std::vector<std::vector<uint32_t>> own(windows.size()), earlier(windows.size());
  for (uint32_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Operation& operation = trace.records.operations[row];
    const uint32_t call = trace.operation_call[row];
    if (call == kNoRow && model::IsPageMigration(trace.ShapeOf(operation))) continue;
    const int64_t launch_ns =
        call == kNoRow ? operation.start_ns : trace.records.calls[call].start_ns;
    size_t window = WindowFrom(windows, launch_ns);
    if (window < windows.size() && windows[window].start_ns <= launch_ns)
      own[window++].push_back(row);
    for (; window < windows.size() && windows[window].start_ns < operation.end_ns(); ++window) {
      std::vector<uint32_t>& rows = earlier[window];
      if (rows.size() == 2 * kMaxEarlierOperations)
        rows.erase(rows.begin(), rows.begin() + kMaxEarlierOperations);
      rows.push_back(row);
    }
  }
  for (size_t window = 0; window < windows.size(); ++window) {
    std::vector<uint32_t>& rows = own[window];
    const auto more = rows.insert(rows.end(), earlier[window].begin(), earlier[window].end());
    std::inplace_merge(rows.begin(), more, rows.end());
  }
  return own;
}

std::vector<std::vector<const model::Wait*>> WaitsOfWindows(const model::Trace& trace,
                                                            const std::vector<Window>& windows) {
  std::vector<std::vector<const model::Wait*>> waits(windows.size());
  for (const model::Wait& wait : trace.waits) {
    const int64_t time_ns = trace.records.calls[wait.call].start_ns;
    const size_t window = WindowFrom(windows, time_ns);
    if (window < windows.size() && windows[window].start_ns <= time_ns)
      waits[window].push_back(&wait);
  }
  return waits;
}

Costs MeasureCosts(const model::Trace& trace, const std::vector<std::vector<uint32_t>>& windows) {
  // Anything longer has a cause of its own.
  constexpr int64_t kMaxLatencyNs = 50'000, kMaxGapNs = 10'000, kMaxLaunchNs = 10'000;
  std::vector<int64_t> launches_ns, latencies_ns, gaps_ns;
  for (const std::vector<uint32_t>& rows : windows) {
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, int64_t> stream_ends_ns;
    for (const uint32_t row : rows) {
      const format::Operation& operation = trace.records.operations[row];
      const format::Shape& shape = trace.ShapeOf(operation);
      const int64_t free_ns =
          std::exchange(stream_ends_ns[{shape.context, shape.stream}], operation.end_ns());
      if (trace.operation_call[row] == kNoRow || shape.kind != pb::OPERATION_KERNEL) continue;
      const format::Call& call = trace.records.calls[trace.operation_call[row]];
      launches_ns.push_back(call.duration_ns);
      const int64_t latency_ns = operation.start_ns - call.end_ns();
      const int64_t gap_ns = operation.start_ns - free_ns;
      if (free_ns <= call.start_ns && -kSkewNs < latency_ns && latency_ns < kMaxLatencyNs)
        latencies_ns.push_back(latency_ns);
      if (free_ns - call.end_ns() > kSkewNs && gap_ns < kMaxGapNs) gaps_ns.push_back(gap_ns);
    }
  }
  Costs costs;
  costs.launch_ns =
      std::min(base::Percentile(launches_ns, 50).value_or(costs.launch_ns), kMaxLaunchNs);
  costs.fast_launch_ns =
      std::min(base::Percentile(launches_ns, 10).value_or(costs.launch_ns), kMaxLaunchNs);
  costs.latency_ns = base::Percentile(latencies_ns, 50).value_or(costs.latency_ns);
  costs.gap_ns = std::max(base::Percentile(gaps_ns, 50).value_or(costs.gap_ns), int64_t{0});
  return costs;
}

// Whatever the trace holds, no edge may delay its task, and one edge must decide the task's start.
void FitLags(Graph& graph) {
  for (uint32_t task = 0; task < graph.tasks.size(); ++task) {
    Edge* tightest = nullptr;
    double least_slack_ns = 0;
    for (uint32_t i = graph.EdgesBegin(task); i < graph.EdgesEnd(task); ++i) {
      Edge& edge = graph.edges[i];
      const Task& from = graph.tasks[edge.from];
      const auto distance_ns = static_cast<double>(
          graph.tasks[task].start_ns - (edge.from_start ? from.start_ns : from.end_ns()));
      edge.lag_ns = std::min(edge.lag_ns, distance_ns);
      if (tightest != nullptr && distance_ns - edge.lag_ns >= least_slack_ns) continue;
      tightest = &edge;
      least_slack_ns = distance_ns - edge.lag_ns;
    }
    if (tightest != nullptr && !graph.tasks[task].pinned) tightest->lag_ns += least_slack_ns;
  }
}

}  // namespace

Graph BuildGraph(const model::Trace& trace, const Outline& outline) {
  const auto operations = OperationsOfWindows(trace, outline.windows);
  const auto waits = WaitsOfWindows(trace, outline.windows);
  Graph graph;
  graph.tasks.reserve(outline.expected_tasks * 3 / 2);
  graph.edges.reserve(outline.expected_tasks * 2);
  graph.calls.reserve(outline.expected_tasks / 2);
  graph.costs = MeasureCosts(trace, operations);
  model::CallClassifier classifier(trace.records);
  for (size_t window = 0; window < outline.windows.size(); ++window) {
    WindowBuild build{trace, outline, outline.windows[window], classifier, graph};
    AddThreads(build);
    AddOperations(build, operations[window]);
    LinkStreams(build, waits[window]);
    LinkThreads(build);
    AddSpans(build);
  }
  graph.origin_ns = format::kMaxTimeNs;
  for (const Task& task : graph.tasks) graph.origin_ns = std::min(graph.origin_ns, task.start_ns);
  graph.Finish();
  FitLags(graph);
  return graph;
}

}  // namespace gpuscope::replay
