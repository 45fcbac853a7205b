// libcuda: streams and events, and waiting for them.
#include <algorithm>

#include "core/backlog.h"
#include "core/devices.h"
#include "core/entry_point.h"
#include "core/graphs.h"
#include "core/publish.h"
#include "core/streams.h"

namespace sim {
namespace {

// The SYNCHRONIZATION record of the current call, which is made when the call begins.
class SyncRecord {
 public:
  SyncRecord(CUpti_ActivitySynchronizationType type, const Device& device, const Stream* stream,
             const Event* event)
      : device_(device.ordinal) {
    record_.kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION;
    record_.type = type;
    record_.start = CuptiNowNs();
    record_.correlationId = CurrentCall().correlation;
    record_.contextId = device.context_id;
    record_.streamId = stream != nullptr ? stream->id : UINT32_MAX;
    record_.cudaEventId = event != nullptr ? event->id : UINT32_MAX;
    record_.cudaEventSyncId = event != nullptr ? event->sync_id : UINT32_MAX;
  }

  CUresult Wait(Transaction& machine, const Completion& done) const {
    machine.Defer([record = record_, device = device_, done]() mutable {
      done.Wait();
      record.end = CuptiNowNs();
      Publish(record, device);
    });
    return CUDA_SUCCESS;
  }

  // CUPTI reports a query as if it were a wait. The log does not.
  CUresult Query(Transaction& machine, uint64_t done_at_ns) {
    const CUresult result = done_at_ns <= NowNs() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
    record_.returnValue = result;
    record_.end = CuptiNowNs();
    machine.Defer([record = record_] { Emit(record); });
    return result;
  }

 private:
  CUpti_ActivitySynchronization2 record_{};
  uint32_t device_;
};

SyncRecord SyncWith(const Stream& stream) {
  RefuseIfCapturing(stream);
  return {CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, *stream.device, &stream, nullptr};
}

SyncRecord SyncWith(const Event& event) {
  Require(event.capture.expired(), CUDA_ERROR_CAPTURED_EVENT);
  return {CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE, *event.device, nullptr, &event};
}

CUresult SynchronizeContext(CUcontext context) {
  Transaction machine;
  const Device& device = context != nullptr ? DeviceOf(machine, context) : CurrentDevice(machine);
  RefuseIfCapturing(machine, device);
  return SyncRecord(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, device, nullptr,
                    nullptr)
      .Wait(machine, DeviceIdle(machine, device));
}

CUresult NewStream(CUstream* handle, unsigned flags, int priority) {
  Require(handle != nullptr && flags <= CU_STREAM_NON_BLOCKING);
  Transaction machine;
  *handle = reinterpret_cast<CUstream>(&CreateStream(machine, CurrentDevice(machine), flags != 0,
                                                     std::clamp(priority, kHighestPriority, 0)));
  return CUDA_SUCCESS;
}

CUresult RecordEvent(CUevent handle, CUstream on, bool external) {
  Transaction machine;
  Event& event = machine->events.Get(handle);
  Stream& stream = StreamOf(machine, on);
  Require(event.device == stream.device, CUDA_ERROR_INVALID_HANDLE);
  // An external record would be a node of the graph.
  Require(!external || stream.capture == nullptr, CUDA_ERROR_NOT_SUPPORTED);
  event.capture = stream.capture;
  event.frontier = stream.frontier;
  if (stream.capture != nullptr) return CUDA_SUCCESS;
  event.done = StreamIdle(machine, stream);
  event.sync_id = ++machine->last_sync_id;

  CUpti_ActivityCudaEvent2 record{};
  record.kind = CUPTI_ACTIVITY_KIND_CUDA_EVENT;
  record.correlationId = CurrentCall().correlation;
  record.contextId = stream.device->context_id;
  record.streamId = stream.id;
  record.eventId = event.id;
  record.deviceId = stream.device->ordinal;
  record.cudaEventSyncId = event.sync_id;
  machine.Defer([record] { Emit(record); });
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" CUresult cuCtxSynchronize() {
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, kNoParams,
                    [] { return SynchronizeContext(nullptr); });
}

SIM_DRIVER(cuCtxSynchronize_v2, (CUcontext context), (context)) {
  return SynchronizeContext(context);
}

SIM_DRIVER(cuStreamCreate, (CUstream * stream, unsigned flags), (stream, flags)) {
  return NewStream(stream, flags, 0);
}

SIM_DRIVER(cuStreamCreateWithPriority, (CUstream * stream, unsigned flags, int priority),
           (stream, flags, priority)) {
  return NewStream(stream, flags, priority);
}

SIM_DRIVER(cuStreamDestroy_v2, (CUstream handle), (handle)) {
  Transaction machine;
  Stream& stream = machine->streams.Get(handle);
  RefuseIfCapturing(stream);
  machine.Defer([&stream, context = stream.device->Context(), handle] {
    NotifyResource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, {context, {handle}, nullptr});
    Transaction later;
    InOrder(later, stream, [handle](Transaction& now) {
      now->streams.Remove(handle);
      return uint64_t{0};
    });
  });
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuStreamGetFlags, ptsz, (CUstream stream, unsigned* flags), (stream, flags)) {
  Transaction machine;
  Deref(flags) =
      StreamOf(machine, stream).non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuStreamGetPriority, ptsz, (CUstream stream, int* priority), (stream, priority)) {
  Transaction machine;
  Deref(priority) = StreamOf(machine, stream).priority;
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuStreamSynchronize, ptsz, (CUstream handle), (handle)) {
  Transaction machine;
  Stream& stream = StreamOf(machine, handle);
  return SyncWith(stream).Wait(machine, StreamIdle(machine, stream));
}

SIM_DRIVER_PAIR(cuStreamQuery, ptsz, (CUstream handle), (handle)) {
  Transaction machine;
  const Stream& stream = StreamOf(machine, handle);
  return SyncWith(stream).Query(machine, IsHeld(machine, stream) ? kNeverNs : ReadyAtNs(stream));
}

SIM_DRIVER_PAIR(cuStreamWaitEvent, ptsz, (CUstream waiter, CUevent handle, unsigned flags),
                (waiter, handle, flags)) {
  Transaction machine;
  Stream& stream = StreamOf(machine, waiter);
  const Event& event = machine->events.Get(handle);
  if (const std::shared_ptr<Capture> capture = event.capture.lock()) {
    JoinCapture(stream, capture, event.frontier);
    return CUDA_SUCCESS;
  }
  if (stream.capture != nullptr) {
    return event.sync_id == 0 ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
  }
  const auto wait = [&stream, done = event.done](Transaction&) {
    Occupy(stream, done.AtNs());
    return stream.idle_at_ns;
  };
  InOrder(machine, stream, wait, event.done);
  return SyncRecord(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, *stream.device, &stream,
                    &event)
      .Wait(machine, {});
}

SIM_DRIVER(cuEventCreate, (CUevent * handle, unsigned flags), (handle, flags)) {
  Require(handle != nullptr);
  Transaction machine;
  Device& device = CurrentDevice(machine);
  Event& event = machine->events.Add();
  event.device = &device;
  event.timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
  if (machine->free_event_ids.empty()) machine->free_event_ids.push_back(++machine->last_event_id);
  event.id = machine->free_event_ids.back();
  machine->free_event_ids.pop_back();
  *handle = reinterpret_cast<CUevent>(&event);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuEventDestroy_v2, (CUevent handle), (handle)) {
  Transaction machine;
  machine->free_event_ids.push_back(machine->events.Get(handle).id);
  machine->events.Remove(handle);
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuEventRecord, ptsz, (CUevent event, CUstream stream), (event, stream)) {
  return RecordEvent(event, stream, /*external=*/false);
}

SIM_DRIVER_PAIR(cuEventRecordWithFlags, ptsz, (CUevent event, CUstream stream, unsigned flags),
                (event, stream, flags)) {
  Require(flags <= CU_EVENT_RECORD_EXTERNAL);
  return RecordEvent(event, stream, flags == CU_EVENT_RECORD_EXTERNAL);
}

SIM_DRIVER(cuEventSynchronize, (CUevent handle), (handle)) {
  Transaction machine;
  const Event& event = machine->events.Get(handle);
  return SyncWith(event).Wait(machine, event.done);
}

SIM_DRIVER(cuEventQuery, (CUevent handle), (handle)) {
  Transaction machine;
  const Event& event = machine->events.Get(handle);
  return SyncWith(event).Query(machine, event.done.AtNs());
}

SIM_DRIVER(cuEventElapsedTime_v2, (float* elapsed_ms, CUevent from, CUevent to),
           (elapsed_ms, from, to)) {
  Transaction machine;
  const Event& start = machine->events.Get(from);
  const Event& end = machine->events.Get(to);
  Require(start.timed && end.timed && start.sync_id != 0 && end.sync_id != 0,
          CUDA_ERROR_INVALID_HANDLE);
  if (std::max(start.done.AtNs(), end.done.AtNs()) > NowNs()) return CUDA_ERROR_NOT_READY;
  const auto elapsed_ns = static_cast<int64_t>(end.done.AtNs() - start.done.AtNs());
  Deref(elapsed_ms) = static_cast<float>(elapsed_ns) / 1e6F;
  return CUDA_SUCCESS;
}

}  // namespace sim
