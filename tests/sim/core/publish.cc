#include "core/publish.h"

#include <unistd.h>

#include <string_view>

#include "core/api_call.h"
#include "core/api_names.h"
#include "core/log.h"

namespace sim {
namespace {

std::string_view MemoryName(uint32_t kind) {
  constexpr std::string_view kNames[] = {"unknown", "pageable", "pinned",        "device",
                                         "array",   "managed",  "device_static", "managed_static"};
  return kNames[kind < std::size(kNames) ? kind : 0];
}

template <typename Record>
LogLine OperationLine(std::string_view kind, const Record& record) {
  LogLine line(kind);
  line.Add("device", record.deviceId)
      .Add("stream", record.streamId)
      .Add("correlation", record.correlationId)
      .Add("start_ns", record.start)
      .Add("end_ns", record.end)
      .Add("graph_id", record.graphId)
      .Add("graph_node_id", record.graphNodeId);
  return line;
}

template <typename Record>
LogLine CopyLine(const Record& copy) {
  constexpr std::string_view kDirections[] = {"unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                              "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
  return OperationLine("memcpy", copy)
      .Add("bytes", copy.bytes)
      .Add("direction", kDirections[copy.copyKind])
      .Add("from", MemoryName(copy.srcKind))
      .Add("to", MemoryName(copy.dstKind));
}

void LogMemory(const CUpti_ActivityMemory4& memory, std::string_view kind) {
  if (!IsLogging()) return;
  const bool frees = memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  LogLine(frees ? "free" : "alloc")
      .Add("memory", kind)
      .Add("device", memory.deviceId)
      .Add("stream", memory.streamId)
      .Add("correlation", memory.correlationId)
      .Add("start_ns", memory.timestamp)
      .Add("end_ns", memory.timestamp)
      .Add("bytes", memory.bytes)
      .Add("address", memory.address)
      .Write();
}

}  // namespace

void Publish(const CUpti_ActivityKernel10& kernel, Span running) {
  if (IsLogging()) OperationLine("kernel", kernel).Add("name", kernel.name).Write();
  Emit(kernel, running);
}

void Publish(const CUpti_ActivityMemcpy6& copy, Span running) {
  if (IsLogging()) CopyLine(copy).Write();
  Emit(copy, running);
}

void Publish(const CUpti_ActivityMemcpyPtoP4& copy, Span running) {
  if (IsLogging()) {
    CopyLine(copy).Add("from_device", copy.srcDeviceId).Add("to_device", copy.dstDeviceId).Write();
  }
  Emit(copy, running);
}

void Publish(const CUpti_ActivityMemset4& fill, Span running) {
  if (IsLogging()) OperationLine("memset", fill).Add("bytes", fill.bytes).Write();
  Emit(fill, running);
}

void Publish(const CUpti_ActivityGraphTrace2& replay, Span running) {
  if (IsLogging()) {
    LogLine("graph")
        .Add("device", replay.deviceId)
        .Add("stream", replay.streamId)
        .Add("correlation", replay.correlationId)
        .Add("start_ns", replay.start)
        .Add("end_ns", replay.end)
        .Add("graph_id", replay.graphId)
        .Write();
  }
  Emit(replay, running);
}

void Publish(const CUpti_ActivityAPI& call) {
  if (IsLogging()) {
    const bool runtime = call.kind == CUPTI_ACTIVITY_KIND_RUNTIME;
    const ApiName* name =
        FindApi(runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API, call.cbid);
    LogLine("api")
        .Add("name", name != nullptr ? name->base : "")
        .Add("domain", runtime ? "runtime" : "driver")
        .Add("cbid", call.cbid)
        .Add("thread", call.threadId)
        .Add("correlation", call.correlationId)
        .Add("start_ns", call.start)
        .Add("end_ns", call.end)
        .Add("result", call.returnValue)
        .Write();
  }
  Emit(call);
}

void Publish(const CUpti_ActivitySynchronization2& wait, uint32_t device) {
  constexpr std::string_view kTypes[] = {"unknown", "event", "wait_event", "stream", "context"};
  if (IsLogging()) {
    LogLine("sync")
        .Add("type", kTypes[wait.type])
        .Add("device", device)
        .Add("stream", wait.streamId)
        .Add("correlation", wait.correlationId)
        .Add("start_ns", wait.start)
        .Add("end_ns", wait.end)
        .Write();
  }
  Emit(wait);
}

void Publish(const CUpti_ActivityMemory4& memory) {
  LogMemory(memory, memory.isAsync != 0 ? "pool" : MemoryName(memory.memoryKind));
  Emit(memory);
}

void LogVirtualMemory(const CUpti_ActivityMemory4& memory) { LogMemory(memory, "vmm"); }

void EmitOverhead(CUpti_ActivityOverheadKind kind, uint64_t start_ns) {
  CUpti_ActivityOverhead3 record{};
  record.kind = CUPTI_ACTIVITY_KIND_OVERHEAD;
  record.overheadKind = kind;
  record.objectKind = CUPTI_ACTIVITY_OBJECT_THREAD;
  record.objectId.pt.processId = getpid();
  record.objectId.pt.threadId = ReportedThreadId();
  record.start = start_ns;
  record.end = CuptiNowNs();
  record.correlationId = CurrentCall().correlation;
  Emit(record);
}

void NotifyResource(CUpti_CallbackIdResource id, const CUpti_ResourceData& data) {
  if (Tool* tool = AttachedTool()) tool->Callback(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

}  // namespace sim
