// Findings about a GPU that is busy and yet mostly empty: shared_stream and small_grid.
#include <algorithm>
#include <utility>

#include "absl/container/btree_set.h"
#include "core/base/clock.h"
#include "core/base/tally.h"
#include "core/model/interval_set.h"
#include "core/model/names.h"
#include "tools/analysis/stalls/places.h"
#include "tools/analysis/stalls/search.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

const format::Shape& ShapeOfTask(const StallSearch& search, const replay::Task& task) {
  return search.trace.ShapeOf(search.trace.records.operations[task.operation]);
}

bool IsSteadyKernel(const StallSearch& search, const replay::Task& task) {
  return task.kind == replay::TaskKind::kOperation && task.steady &&
         task.engine == replay::Engine::kCompute &&
         ShapeOfTask(search, task).kind == pb::OPERATION_KERNEL;
}

// By thread: whether it waits for the GPU itself. One that does not is working for another, and may
// rely on the order of the stream.
std::vector<bool> WaitingThreads(const replay::Graph& graph) {
  std::vector<bool> waits(graph.threads.size());
  for (const replay::Call& call : graph.calls) {
    if (call.wait != replay::kNoTask && call.wait_kind != replay::WaitKind::kFullQueue)
      waits[graph.tasks[call.task].lane] = true;
  }
  return waits;
}

uint32_t MultiprocessorsOf(const model::Trace& trace, uint32_t device) {
  for (const pb::Device& known : trace.state.devices()) {
    if (known.index() == device) return known.multiprocessors();
  }
  return 0;
}

}  // namespace

void FindSharedStreams(StallSearch& search) {
  constexpr double kMinShare = 0.05;
  const replay::Graph& graph = search.graph;
  if (graph.threads.size() < 2) return;
  const std::vector<bool> waits = WaitingThreads(graph);
  const auto launcher = [&](uint32_t task) {
    const uint32_t call = graph.tasks[task].call;
    const uint32_t lane = call == kNoRow ? kNoRow : graph.tasks[graph.calls[call].task].lane;
    return lane != kNoRow && waits[lane] && IsSteadyKernel(search, graph.tasks[task]) ? lane
                                                                                      : kNoRow;
  };
  WeightedTally queued;
  PlaceTally places(search.pricer);
  absl::btree_set<uint32_t> threads;
  absl::btree_map<uint32_t, uint64_t> by_operation_shape;
  bool crosses_default = false;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Slot& slot = search.pricer.recorded[index];
    if ((slot.edge != replay::EdgeKind::kStream && slot.edge != replay::EdgeKind::kDefaultStream) ||
        launcher(index) == kNoRow || launcher(slot.cause) == kNoRow ||
        launcher(index) == launcher(slot.cause)) {
      continue;
    }
    queued.Add(graph.tasks[index], 0);
    places.AddOperation(index);
    threads.insert({graph.threads[launcher(index)].id, graph.threads[launcher(slot.cause)].id});
    ++by_operation_shape[search.trace.records.operations[graph.tasks[index].operation].shape];
    crosses_default |= slot.edge == replay::EdgeKind::kDefaultStream;
  }
  if (queued.count() < 2) return;
  const format::Shape& shape = search.trace.records.shapes[base::KeyOfLargest(by_operation_shape)];
  const bool is_default =
      crosses_default ||
      absl::c_any_of(search.trace.state.contexts(), [&](const pb::Context& context) {
        return context.id() == shape.context && context.default_stream() == shape.stream;
      });
  replay::Edit edit;
  edit.own_streams = true;
  Finding* const finding = search.Propose(FindingKind::kSharedStream, evidence::SharedStream(),
                                          std::move(edit), kMinShare);
  if (finding == nullptr || !finding->gain) return;
  const double speed_up = static_cast<double>(finding->gain->step_ns) /
                          static_cast<double>(std::max(finding->gain->StepAfter().ns, int64_t{1}));
  finding->evidence = evidence::SharedStream{threads.size(), shape.stream, is_default, speed_up};
  finding->count = queued.count();
  places.Locate(*finding);
}

// A kernel of less than a warp is serial on purpose. And if the kernels around it do not fill the
// GPU either, the model or the batch is simply small, and no one kernel is at fault.
void FindSmallGrids(StallSearch& search) {
  constexpr double kMinShare = 0.05;
  constexpr float kMaxDeviceShare = 0.1F;
  constexpr uint64_t kWarp = 32;
  constexpr int64_t kMinKernelNs = 100'000;
  // More blocks share the same memory, and need to combine their results.
  constexpr double kLikelySpeedUp = 10, kUnkindSpeedUp = 2;
  struct Kernel {
    std::vector<uint32_t> tasks;
    double critical_ns = 0;
  };
  const replay::Graph& graph = search.graph;
  absl::btree_map<uint32_t, Kernel> kernels;  // by name
  std::vector<format::Interval> wide;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Task& task = graph.tasks[index];
    if (!IsSteadyKernel(search, task)) continue;
    const format::Shape& shape = ShapeOfTask(search, task);
    const double ns = task.weight * static_cast<double>(task.duration_ns);
    if (task.device_share > 0.5) wide.push_back(task);
    if (task.device_share > kMaxDeviceShare || task.duration_ns < kMinKernelNs ||
        (shape.block[0] != 0 &&
         uint64_t{shape.block[0]} * shape.block[1] * shape.block[2] < kWarp)) {
      continue;
    }
    kernels[shape.name].tasks.push_back(index);
    if (search.pricer.critical[index]) kernels[shape.name].critical_ns += ns;
  }
  const model::IntervalSet filled(std::move(wide));
  const auto stands_out = [&](uint32_t index) {
    const replay::Task& task = graph.tasks[index];
    const int64_t reach_ns = std::min(task.duration_ns, base::kSecondNs);
    return filled.Within({task.start_ns - reach_ns, task.duration_ns + 2 * reach_ns}) >
           reach_ns / 20;
  };
  ForEachCostliest(search.pricer, kernels, [&](const Kernel& kernel) {
    if (2 * static_cast<size_t>(absl::c_count_if(kernel.tasks, stands_out)) <= kernel.tasks.size())
      return;
    replay::Edit edit;
    WeightedTally times;
    PlaceTally places(search.pricer);
    for (const uint32_t index : kernel.tasks) {
      const replay::Task& task = graph.tasks[index];
      edit.Scale(index, {1 / kLikelySpeedUp, 1 / kUnkindSpeedUp, task.device_share});
      times.Add(task, task.duration_ns);
      places.AddOperation(index);
    }
    const format::Shape& shape = ShapeOfTask(search, graph.tasks[kernel.tasks[0]]);
    const evidence::SmallGrid facts{model::OperationName(search.trace.records, shape),
                                    uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2],
                                    MultiprocessorsOf(search.trace, shape.device), times.mean_ns(),
                                    kLikelySpeedUp};
    if (Finding* const finding =
            search.Propose(FindingKind::kSmallGrid, facts, std::move(edit), kMinShare)) {
      finding->count = times.count();
      places.Locate(*finding);
    }
  });
}

}  // namespace gpuscope::analysis
