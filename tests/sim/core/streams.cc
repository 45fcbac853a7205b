#include "core/streams.h"

#include <algorithm>

#include "core/backlog.h"
#include "core/devices.h"
#include "core/graphs.h"
#include "core/publish.h"
#include "core/settings.h"

namespace sim {
namespace {

constexpr uint64_t kLaunchLatencyNs = 4'000;

thread_local Stream* per_thread_streams[kMaxDevices];

}  // namespace

void CreateLegacyStream(Transaction& machine, Device& device) {
  Stream& stream = machine->streams.Add();
  stream.device = &device;
  stream.id = kLegacyStreamId;
  device.legacy_stream = &stream;
  EmitStream(machine, stream);
}

Stream& CreateStream(Transaction& machine, Device& device, bool non_blocking, int priority) {
  Stream& stream = machine->streams.Add();
  stream.device = &device;
  stream.id = device.next_stream_id++;
  stream.non_blocking = non_blocking;
  stream.priority = priority;
  machine.Defer([context = device.Context(), handle = reinterpret_cast<CUstream>(&stream)] {
    NotifyResource(CUPTI_CBID_RESOURCE_STREAM_CREATED, {context, {handle}, nullptr});
  });
  EmitStream(machine, stream);
  return stream;
}

void EmitStream(Transaction& machine, const Stream& stream) {
  CUpti_ActivityStream record{};
  record.kind = CUPTI_ACTIVITY_KIND_STREAM;
  record.contextId = stream.device->context_id;
  record.streamId = stream.id;
  record.priority = stream.priority;
  record.flag = stream.non_blocking ? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING
                                    : CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT;
  if (stream.IsLegacy()) record.flag = CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL;
  record.correlationId = CurrentCall().correlation;
  machine.Defer([record] { Emit(record); });
}

Stream& StreamOf(Transaction& machine, CUstream handle) {
  if (handle == nullptr)
    handle = CurrentCall().per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY) return *CurrentDevice(machine).legacy_stream;
  if (handle != CU_STREAM_PER_THREAD) return machine->streams.Get(handle);
  Device& device = CurrentDevice(machine);
  Stream*& own = per_thread_streams[device.ordinal];
  if (own == nullptr) own = &CreateStream(machine, device, /*non_blocking=*/false, /*priority=*/0);
  return *own;
}

uint64_t ReadyAtNs(const Stream& stream) {
  if (stream.non_blocking) return stream.idle_at_ns;
  if (stream.IsLegacy()) return stream.device->blocking_streams_idle_at_ns;
  return std::max(stream.idle_at_ns, stream.device->legacy_stream->idle_at_ns);
}

uint64_t NextStartNs(const Stream& stream) {
  return std::max(ReadyAtNs(stream) + kGapNs, NowNs() + kLaunchLatencyNs);
}

void Occupy(Stream& stream, uint64_t end_ns) {
  Device& device = *stream.device;
  stream.idle_at_ns = std::max(stream.idle_at_ns, end_ns);
  device.idle_at_ns = std::max(device.idle_at_ns, end_ns);
  if (!stream.non_blocking) {
    device.blocking_streams_idle_at_ns = std::max(device.blocking_streams_idle_at_ns, end_ns);
  }
}

void Enqueue(Transaction& machine, Stream& stream, const Completion& done) {
  const uint64_t depth = GetSettings().queue_depth;
  if (depth == 0) return;
  std::deque<Completion>& queue = stream.queue;
  const uint64_t now_ns = NowNs();
  while (!queue.empty() && queue.front().AtNs() <= now_ns) queue.pop_front();
  queue.push_back(done);
  if (queue.size() <= depth) return;
  machine.Defer([room = queue[queue.size() - depth - 1]] {
    const uint64_t start_ns = CuptiNowNs();
    room.Wait();
    EmitOverhead(CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL, start_ns);
  });
}

Completion StreamIdle(Transaction& machine, Stream& stream) {
  return InOrder(machine, stream,
                 [&stream](Transaction&) { return std::max(ReadyAtNs(stream), NowNs()); });
}

Completion Submit(Transaction& machine, Stream& stream, const Work& work) {
  if (stream.capture != nullptr) {
    CaptureWork(machine, stream, work);
    return {};
  }
  RefuseImplicitJoin(machine, stream);
  const auto execute = [&stream, work, call = CurrentCall()](Transaction& now) {
    Occupy(stream, Execute(now, work, {call, stream.device, stream.id, NextStartNs(stream)}));
    return stream.idle_at_ns;
  };
  const auto* host_call = std::get_if<HostCall>(&work);
  Completion done = host_call != nullptr ? IssueHostCall(machine, stream, *host_call)
                                         : InOrder(machine, stream, execute);
  Enqueue(machine, stream, done);
  return done;
}

}  // namespace sim
