#include "core/graph_launch.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "core/backlog.h"
#include "core/graphs.h"
#include "core/publish.h"
#include "core/settings.h"
#include "core/streams.h"

namespace sim {
namespace {

bool IsHostNode(const Node& node) { return std::holds_alternative<HostCall>(node.work); }

// One replay, scheduled in the stretches that lie between its host nodes.
class GraphReplay {
 public:
  // The graph can be updated or destroyed while a replay is held, so such a replay takes a copy.
  GraphReplay(const Graph& graph, Stream& stream, bool will_be_held)
      : copy_(will_be_held ? std::optional(graph) : std::nullopt),
        graph_(copy_ ? &*copy_ : &graph),
        stream_(&stream),
        ends_ns_(graph.nodes.size()) {}

  // Schedules the nodes from `first` up to `last`, and returns when they will have ended.
  uint64_t Schedule(Transaction& machine, size_t first, size_t last) {
    // Replays of one executable graph never overlap, even on different streams.
    const uint64_t start_ns = std::max(NextStartNs(*stream_), graph_->last_replay.AtNs() + kGapNs);
    if (first == 0) running_.start_ns = start_ns;
    running_.end_ns = start_ns;
    for (size_t position = first; position < last; ++position) {
      const Node& node = graph_->nodes[position];
      Placement at{call_, stream_->device,
                   node.lane == 0 ? stream_->id : kFirstInternalStreamId + node.lane, start_ns,
                   node.id};
      for (const size_t earlier : node.dependencies) {
        at.start_ns = std::max(at.start_ns, ends_ns_[earlier] + kGapNs);
      }
      ends_ns_[position] = Execute(machine, node.work, at);
      running_.end_ns = std::max(running_.end_ns, ends_ns_[position]);
    }
    Occupy(*stream_, running_.end_ns);
    if (last == ends_ns_.size() && graph_->traceable_whole) ReportWhole(machine);
    return running_.end_ns;
  }

 private:
  void ReportWhole(Transaction& machine) const {
    CUpti_ActivityGraphTrace2 record{};
    record.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
    record.correlationId = call_.correlation;
    record.start = ToCuptiNs(running_.start_ns) - GetSettings().skew_ns;
    record.end = ToCuptiNs(running_.end_ns) - GetSettings().skew_ns;
    record.deviceId = record.endDeviceId = stream_->device->ordinal;
    record.contextId = record.endContextId = stream_->device->context_id;
    record.graphId = graph_->id;
    record.streamId = stream_->id;
    machine.Defer([record, running = running_] { Publish(record, running); });
  }

  std::optional<Graph> copy_;
  const Graph* graph_;
  Stream* stream_;
  Call call_ = CurrentCall();
  std::vector<uint64_t> ends_ns_;  // By position; 0 for a host node.
  Span running_;
};

void ReportMemorySteps(Transaction& machine, const Graph& executable) {
  machine.Defer([steps = executable.memory_steps]() mutable {
    for (CUpti_ActivityMemory4& step : steps) {
      step.correlationId = CurrentCall().correlation;
      step.timestamp = CuptiNowNs();
      Publish(step);
    }
  });
}

}  // namespace

Completion LaunchGraph(Transaction& machine, Graph& executable, Stream& stream) {
  RefuseIfCapturing(stream);
  RefuseImplicitJoin(machine, stream);
  const auto& nodes = executable.nodes;
  const bool will_be_held = IsHeld(machine, stream) || executable.last_replay.IsHeld() ||
                            std::any_of(nodes.begin(), nodes.end(), IsHostNode);
  const auto replay = std::make_shared<GraphReplay>(executable, stream, will_be_held);
  const auto schedule = [&](size_t first, size_t last) {
    return InOrder(
        machine, stream,
        [replay, first, last](Transaction& now) { return replay->Schedule(now, first, last); },
        executable.last_replay);
  };
  size_t first = 0;
  for (size_t position = 0; position < nodes.size(); ++position) {
    if (!IsHostNode(nodes[position])) continue;
    schedule(first, position);
    IssueHostCall(machine, stream, std::get<HostCall>(nodes[position].work));
    first = position + 1;
  }
  executable.last_replay = schedule(first, nodes.size());
  if (GetSettings().graph_memory_records) ReportMemorySteps(machine, executable);
  Enqueue(machine, stream, executable.last_replay);
  return executable.last_replay;
}

}  // namespace sim
