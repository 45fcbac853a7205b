// libcupti: the activity API.
#include <cupti_activity.h>

#include <cstring>
#include <optional>

#include "core/api_names.h"
#include "core/devices.h"
#include "core/life_cycle.h"
#include "core/machine.h"
#include "core/publish.h"
#include "core/settings.h"
#include "cupti/external_ids.h"
#include "cupti/faults.h"
#include "cupti/release.h"
#include "cupti/tracer.h"

namespace sim {
namespace {

CUptiResult SetKind(Tracer& tracer, CUpti_ActivityKind kind, bool on) {
  if (kind == CUPTI_ACTIVITY_KIND_INVALID || kind >= CUPTI_ACTIVITY_KIND_COUNT) {
    return CUPTI_ERROR_INVALID_KIND;
  }
  if (RecordSize(kind) == 0) return on ? CUPTI_ERROR_NOT_COMPATIBLE : CUPTI_SUCCESS;
  if (on && kind == GetSettings().refused_kind) return CUPTI_ERROR_NOT_COMPATIBLE;
  if (on && kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && Version() < kCupti12_6) {
    Abort("whole-graph tracing can crash CUPTI before 12.5 Update 1");
  }
  // Kernel tracing is by far the slowest to start.
  const uint64_t stall_ns = on ? GetSettings().enable_stall_ns : 0;
  SleepUntil(NowNs() + (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? stall_ns : stall_ns / 50));
  tracer.SetKind(kind, on);
  return CUPTI_SUCCESS;
}

CUptiResult SetApi(Tracer& tracer, CUpti_CallbackDomain domain, uint32_t id, uint8_t on) {
  if (Version() < kCupti12_6) return CUPTI_ERROR_API_NOT_IMPLEMENTED;
  if (FindApi(domain, id) == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  tracer.calls.SetRecord(domain, id, on != 0);
  return CUPTI_SUCCESS;
}

bool IsExternalKind(CUpti_ExternalCorrelationKind kind) {
  return kind > CUPTI_EXTERNAL_CORRELATION_KIND_INVALID &&
         kind < CUPTI_EXTERNAL_CORRELATION_KIND_SIZE;
}

struct Attribute {
  size_t size_bytes;
  std::atomic<size_t> value;
};

// By CUpti_ActivityAttribute. Those about device-side buffers are only remembered.
Attribute attributes[] = {
    {sizeof(size_t), 3'200'000}, {sizeof(size_t), 8'388'608}, {sizeof(size_t), 250},
    {sizeof(size_t), 25'000},    {sizeof(size_t), 250},       {sizeof(uint8_t), 0},
    {sizeof(size_t), 3},         {sizeof(size_t), 3},         {sizeof(uint8_t), 0},
    {sizeof(uint8_t), 0},        {sizeof(size_t), 16'777'216}};

CUptiResult CheckAttribute(CUpti_ActivityAttribute attribute, const size_t* size_bytes,
                           const void* value) {
  const size_t known = Version() > kCupti12_1
                           ? std::size(attributes)
                           : size_t{CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER};
  if (attribute >= known || size_bytes == nullptr || value == nullptr) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  return *size_bytes < attributes[attribute].size_bytes ? CUPTI_ERROR_PARAMETER_SIZE_NOT_SUFFICIENT
                                                        : CUPTI_SUCCESS;
}

}  // namespace

extern "C" {

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  Tracer& tracer = EnterActivity(__func__);
  if (request == nullptr || complete == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  tracer.buffers.Register(request, complete);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  return SetKind(EnterActivity(__func__), kind, true);
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  if (CallbackScope::Current() == Callback::kBuffer) {
    Abort(
        "cuptiActivityEnableAndDump was called from a buffer callback, where CUPTI holds its lock");
  }
  const CUptiResult result = SetKind(EnterActivity(__func__), kind, true);
  if (result == CUPTI_SUCCESS) EmitExisting(kind);
  return result;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && Version() < kCupti13_0) {
    Abort("disabling CONCURRENT_KERNEL can deadlock CUPTI before 13.0 Update 1");
  }
  return SetKind(EnterActivity(__func__), kind, false);
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t on) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  return SetApi(EnterActivity(__func__), CUPTI_CB_DOMAIN_RUNTIME_API, id, on);
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t on) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  return SetApi(EnterActivity(__func__), CUPTI_CB_DOMAIN_DRIVER_API, id, on);
}

CUptiResult cuptiActivityEnableAllSyncRecords(uint8_t on) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  Tracer& tracer = EnterActivity(__func__);
  if (Version() < kCupti12_8) return CUPTI_ERROR_API_NOT_IMPLEMENTED;
  tracer.unfinished_queries = on != 0;
  return CUPTI_SUCCESS;
}

// No record here has a device timestamp, so there is nothing to switch.
CUptiResult cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t /*on*/) {
  EnterActivity(__func__);
  return Version() < kCupti13_0_0 ? CUPTI_ERROR_API_NOT_IMPLEMENTED : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc read) {
  Tracer& tracer = EnterActivity(__func__);
  if (read == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  tracer.clock.Register(read);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                   uint64_t id) {
  Enter(__func__);
  if (!IsExternalKind(kind)) return CUPTI_ERROR_INVALID_PARAMETER;
  PushExternalId(kind, id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                  uint64_t* last_id) {
  Enter(__func__);
  if (!IsExternalKind(kind)) return CUPTI_ERROR_INVALID_PARAMETER;
  const std::optional<uint64_t> id = PopExternalId(kind);
  if (!id) return CUPTI_ERROR_QUEUE_EMPTY;
  if (last_id != nullptr) *last_id = *id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableHWTrace(uint8_t on) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  EnterActivity(__func__);
  if (Version() < kCupti12_8) return CUPTI_ERROR_API_NOT_IMPLEMENTED;
  if (GetPhase() < Phase::kRunning && Version() <= kCupti13_2) return CUPTI_ERROR_NOT_INITIALIZED;
  if (Transaction()->last_context_id != 0)
    Abort("hardware tracing must be enabled before the first context");
  if (on == 0 && GetTally().hardware_trace) Abort("hardware tracing cannot be switched off");
  if (!GetSettings().has_hardware_trace) return CUPTI_ERROR_NOT_SUPPORTED;
  if (GetSettings().mig) return CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED;
  GetTally().hardware_trace = on != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  Tracer& tracer = EnterActivity(__func__);
  if (!tracer.buffers.IsRegistered()) return CUPTI_ERROR_INVALID_OPERATION;
  CheckFlushIsAllowed(__func__);
  const uint64_t start_ns = CuptiNowNs();
  tracer.buffers.Flush((flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0);
  if (GetSettings().flush_extra == FlushExtra::kOverheadRecord) {
    EmitOverhead(CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH, start_ns);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushPeriod(uint32_t period_ms) {
  EnterActivity(__func__).buffers.period_ns = uint64_t{period_ms} * 1'000'000;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream_id*/,
                                              size_t* dropped) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  Tracer& tracer = EnterActivity(__func__);
  if (dropped == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *dropped = tracer.buffers.TakeDropped();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes,
                                       CUpti_Activity** record) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  EnterPure();
  static const auto real =
      reinterpret_cast<decltype(&cuptiActivityGetNextRecord)>(RealEntryPoint(__func__));
  if (real != nullptr) return real(buffer, valid_bytes, record);
  if (buffer == nullptr || record == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  size_t offset_bytes = 0;
  if (*record != nullptr) {
    offset_bytes = reinterpret_cast<uint8_t*>(*record) - buffer + RecordSize((*record)->kind);
  }
  if (offset_bytes + sizeof(CUpti_Activity) > valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  auto* next = reinterpret_cast<CUpti_Activity*>(buffer + offset_bytes);
  const size_t size_bytes = RecordSize(next->kind);
  if (size_bytes == 0) {
    return Version() == kCupti12_1 ? CUPTI_ERROR_UNKNOWN : CUPTI_ERROR_INVALID_KIND;
  }
  if (offset_bytes + size_bytes > valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = next;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetAttribute(CUpti_ActivityAttribute attribute, size_t* size_bytes,
                                      void* value) {
  const Tracer& tracer = EnterActivity(__func__);
  const CUptiResult result = CheckAttribute(attribute, size_bytes, value);
  if (result != CUPTI_SUCCESS) return result;
  size_t current = attributes[attribute].value;
  if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER) {
    current = tracer.buffers.per_thread;
  }
  *size_bytes = attributes[attribute].size_bytes;
  std::memcpy(value, &current, *size_bytes);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t* size_bytes,
                                      void* value) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  Buffers& buffers = EnterActivity(__func__).buffers;
  const CUptiResult result = CheckAttribute(attribute, size_bytes, value);
  if (result != CUPTI_SUCCESS) return result;
  size_t wanted = 0;
  std::memcpy(&wanted, value, attributes[attribute].size_bytes);
  attributes[attribute].value = wanted;
  if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER) {
    buffers.client_zeroes = wanted != 0;
  }
  if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER) {
    if (buffers.per_thread != (wanted != 0) && buffers.HoldsAny()) {
      Abort("PER_THREAD_ACTIVITY_BUFFER must not change while CUPTI holds a buffer");
    }
    if (wanted != 0 && Version() == kCupti12_6) {
      Abort("flushing per-thread buffers is not thread-safe in CUPTI 12.6 before Update 2");
    }
    buffers.per_thread = wanted != 0;
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  Tracer& tracer = EnterActivity(__func__);
  if (type >= CUPTI_ACTIVITY_THREAD_ID_TYPE_SIZE) return CUPTI_ERROR_INVALID_PARAMETER;
  tracer.thread_id_type = type;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType* type) {
  const Tracer& tracer = Enter(__func__);
  if (type == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *type = tracer.thread_id_type;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  if (GetTally().cupti_calls == 0 && Version() > kCupti12_1 && Version() < kCupti13_0_0) {
    Abort("cuptiFinalize as the very first call crashes CUPTI 12.4 to 12.9");
  }
  if (GetPhase() == Phase::kTornDown) Abort("cuptiFinalize at exit can crash or deadlock");
  EnterActivity(__func__).Finalize();
  return CUPTI_SUCCESS;
}

}  // extern "C"
}  // namespace sim
