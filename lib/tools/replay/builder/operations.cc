// Makes a task of each GPU operation.
#include <algorithm>

#include "absl/algorithm/container.h"
#include "tools/replay/builder/window_build.h"

namespace gpuscope::replay {
namespace {

Engine EngineOf(const format::Shape& shape) {
  if (shape.collective != 0) return Engine::kCommunication;
  if (shape.kind != pb::OPERATION_MEMCPY) return Engine::kCompute;
  switch (shape.direction) {
    case pb::COPY_HTOD:
    case pb::COPY_HTOA:
      return Engine::kUpload;
    case pb::COPY_DTOH:
    case pb::COPY_ATOH:
      return Engine::kDownload;
    case pb::COPY_PTOP:
      return Engine::kCommunication;
    default:
      return Engine::kCompute;
  }
}

// A block runs on one multiprocessor. A kernel whose grid is unknown is taken to need them all.
float DeviceShare(const format::Shape& shape, uint32_t multiprocessors) {
  constexpr float kUsualMultiprocessors = 80;
  const float blocks = static_cast<float>(shape.grid[0]) * static_cast<float>(shape.grid[1]) *
                       static_cast<float>(shape.grid[2]);
  const float all =
      multiprocessors == 0 ? kUsualMultiprocessors : static_cast<float>(multiprocessors);
  return blocks == 0 ? 1 : std::min(blocks / all, 1.0F);
}

}  // namespace

void AddOperations(WindowBuild& build, const std::vector<uint32_t>& rows) {
  const model::Trace& trace = build.trace;
  Graph& graph = build.graph;
  absl::flat_hash_map<uint32_t, uint32_t> multiprocessors;
  for (const pb::Device& device : trace.state.devices())
    multiprocessors[device.index()] = device.multiprocessors();
  for (const uint32_t row : rows) {
    const format::Operation& operation = trace.records.operations[row];
    const format::Shape& shape = trace.ShapeOf(operation);
    Task task{operation};
    task.kind = TaskKind::kOperation;
    task.operation = row;
    task.engine = EngineOf(shape);
    task.device_share = DeviceShare(shape, multiprocessors[shape.device]);
    const auto launch = build.call_of_row.find(trace.operation_call[row]);
    if (launch != build.call_of_row.end()) {
      Call& call = graph.calls[task.call = launch->second];
      if (call.operations++ == 0) call.first_operation = static_cast<uint32_t>(graph.tasks.size());
      call.wait_kind = WaitKind::kNone;  // only in a damaged trace does a poll launch work
      task.steady = graph.tasks[call.task].steady;
      task.weight = graph.tasks[call.task].weight;
    } else {
      task.weight = static_cast<float>(build.outline.weight_at(operation.start_ns));
      task.steady = build.outline.step_of_operation(row) != model::kNoRow &&
                    trace.operation_call[row] == model::kNoRow &&
                    build.outline.is_steady(operation.start_ns);
    }
    build.operations.push_back(build.AddTask(task));
  }
  build.operations_by_end = build.operations;
  const auto by_end = [&](uint32_t a, uint32_t b) { return build.EndNs(a) < build.EndNs(b); };
  if (!absl::c_is_sorted(build.operations_by_end, by_end))
    absl::c_stable_sort(build.operations_by_end, by_end);
}

}  // namespace gpuscope::replay
