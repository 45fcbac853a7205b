#include "tools/replay/builder/launch_waits.h"

#include <algorithm>

#include "core/model/pageable.h"

namespace gpuscope::replay {
namespace {

using cuda_api::CallRole;

constexpr size_t kUsualQueueDepth = 1024;

// A brief kernel can end before an ordinary launch returns, so only the longer ones count.
bool LaunchesBlock(const WindowBuild& build) {
  constexpr size_t kMinLaunches = 3;
  size_t launches = 0, blocked = 0;
  for (const uint32_t index : build.operations) {
    const Task& task = build.graph.tasks[index];
    if (task.call == model::kNoRow || task.duration_ns < kSkewNs / 2) continue;
    const Call& call = build.graph.calls[task.call];
    if (call.info.role != CallRole::kLaunch || !call.info.Has(cuda_api::kQueuesKernels)) continue;
    ++launches;
    blocked += task.end_ns() <= call.end_ns() && task.start_ns >= call.start_ns ? 1 : 0;
  }
  return launches >= kMinLaunches && blocked * 10 >= launches * 9;
}

model::IntervalSet FullQueueTimes(const WindowBuild& build) {
  const format::Records& records = build.trace.records;
  std::vector<format::Interval> times;
  for (const format::Overhead& overhead : records.overheads) {
    if (overhead.end_ns() > build.window.start_ns && overhead.start_ns < build.window.end_ns() &&
        records.strings[overhead.name] == "Command Buffer Full") {
      times.push_back(overhead);
    }
  }
  return model::IntervalSet(std::move(times));
}

}  // namespace

LaunchWaits::LaunchWaits(WindowBuild& build)
    : build_(build), launches_block_(LaunchesBlock(build)), full_queue_(FullQueueTimes(build)) {}

bool LaunchWaits::BlocksOnItsWork(const Call& call) const {
  const Task& task = build_.graph.tasks[call.first_operation];
  if (call.info.Has(cuda_api::kQueuesKernels))
    return launches_block_ && task.end_ns() - call.end_ns() <= kSkewNs;
  if (task.engine != Engine::kUpload && task.engine != Engine::kDownload) return false;
  return call.info.role == CallRole::kCopy || model::IsPageableCopy(build_.trace.ShapeOf(
                                                  build_.trace.records.operations[task.operation]));
}

void LaunchWaits::Split(uint32_t position, Queue& queue, uint32_t ahead) {
  const Graph& graph = build_.graph;
  const Call& call = graph.calls[position];
  if (!BlocksOnItsWork(call)) return SplitOnFullQueue(position, queue);
  const WaitKind kind =
      call.info.Has(cuda_api::kQueuesKernels) ? WaitKind::kBlockingLaunch : WaitKind::kCopy;
  const int64_t until_start_ns = graph.tasks[call.first_operation].start_ns - call.start_ns;
  const bool was_held =
      ahead != kNoTask && build_.EndNs(ahead) - call.start_ns > graph.costs.launch_ns;
  // An upload returns once its data is staged, which can be before the copy starts.
  if (until_start_ns >= call.duration_ns) {
    if (was_held && build_.EndNs(ahead) <= call.end_ns())
      Block(build_, position, kind, graph.costs.launch_ns, {ahead});
    return;
  }
  const int64_t head_ns = was_held ? std::min(graph.costs.launch_ns, until_start_ns)
                                   : until_start_ns - std::max(graph.costs.latency_ns, int64_t{0});
  Block(build_, position, kind, head_ns, {call.first_operation});
}

void LaunchWaits::SplitOnFullQueue(uint32_t position, Queue& queue) {
  const Call& call = build_.graph.calls[position];
  const std::vector<uint32_t>& launches = queue.launches;
  const auto finish_by = [&](int64_t time_ns) {
    size_t& finished = queue.finished_launches;
    while (finished < launches.size() && build_.EndNs(launches[finished]) <= time_ns) ++finished;
    return finished;
  };
  const size_t finished_before = finish_by(call.start_ns);
  const size_t depth = launches.size() - finished_before;
  // Where most launches block, the median says nothing about what one costs.
  const int64_t launch_ns = build_.graph.costs.fast_launch_ns;
  const bool seems_full =
      depth >= kUsualQueueDepth * 31 / 32
          ? call.duration_ns > launch_ns * 3 / 2
          : depth >= kUsualQueueDepth / 2 && call.duration_ns > 2 * launch_ns + kSkewNs;
  if ((seems_full || full_queue_.Within(call) > call.duration_ns / 2) &&
      finish_by(call.end_ns()) > finished_before) {
    Block(build_, position, WaitKind::kFullQueue, launch_ns, {launches[finished_before]});
  } else if (finished_before + kUsualQueueDepth > launches.size() &&
             launches.size() >= kUsualQueueDepth) {
    queue_limits_.emplace_back(launches[launches.size() - kUsualQueueDepth], call.task);
  }
  deepest_queue_ = std::max(deepest_queue_, depth);
  queue.launches.push_back(call.first_operation);
}

void LaunchWaits::Finish() {
  if (deepest_queue_ > kUsualQueueDepth * 9 / 8) return;
  for (const auto& [operation, launch] : queue_limits_)
    build_.AddEdge(operation, launch, EdgeKind::kQueue);
}

}  // namespace gpuscope::replay
