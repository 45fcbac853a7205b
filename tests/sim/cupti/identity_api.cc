// libcupti: the version, result names, the clock, and the ids behind handles.
#include <cupti_activity.h>
#include <cupti_version.h>

#include "core/devices.h"
#include "core/enum_name.h"
#include "core/life_cycle.h"
#include "core/streams.h"
#include "cupti/faults.h"
#include "cupti/release.h"
#include "cupti/tracer.h"

namespace sim {
namespace {

constexpr EnumName kResultNames[] = {
#include "cupti_result_names.inc"
};

// Stores what `read` finds in the machine, or returns `if_unknown` for a dead or foreign handle.
template <typename Id, typename Reader>
CUptiResult ReadId(const char* function, Id* id, CUptiResult if_unknown, Reader read) {
  Enter(function);
  if (id == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  if (GetPhase() == Phase::kNew || GetPhase() == Phase::kForked) return CUPTI_ERROR_NOT_INITIALIZED;
  try {
    Transaction machine;
    *id = static_cast<Id>(read(machine));
    return CUPTI_SUCCESS;
  } catch (const Failure&) {
    return if_unknown;
  }
}

Device& DeviceOrCurrent(Transaction& machine, CUcontext context) {
  return context != nullptr ? DeviceOf(machine, context) : Deref(BoundDevice());
}

}  // namespace

extern "C" {

CUptiResult cuptiGetVersion(uint32_t* version) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  EnterPure();
  if (version == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *version = Version();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** name) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  EnterPure();
  if (name == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = FindName(kResultNames, result);
  return *name != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetTimestamp(uint64_t* now_ns) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  const Tracer& tracer = Enter(__func__);
  if (now_ns == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *now_ns = tracer.clock.Now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  return ReadId(__func__, id, CUPTI_ERROR_INVALID_CONTEXT,
                [&](Transaction& machine) { return DeviceOf(machine, context).context_id.load(); });
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  return ReadId(__func__, id, CUPTI_ERROR_INVALID_DEVICE,
                [&](Transaction& machine) { return DeviceOrCurrent(machine, context).ordinal; });
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream handle, uint8_t per_thread,
                               uint32_t* id) {
  if (handle == nullptr) handle = per_thread != 0 ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  return ReadId(__func__, id, CUPTI_ERROR_INVALID_STREAM, [&](Transaction& machine) {
    if (handle == CU_STREAM_LEGACY) {
      return Deref(DeviceOrCurrent(machine, context).legacy_stream).id;
    }
    const Stream& stream = StreamOf(machine, handle);
    Require(context == nullptr || context == stream.device->Context());
    return stream.id;
  });
}

CUptiResult cuptiGetStreamId(CUcontext context, CUstream handle, uint32_t* id) {
  return cuptiGetStreamIdEx(context, handle, 0, id);
}

CUptiResult cuptiGetGraphId(CUgraph graph, uint32_t* id) {
  return ReadId(__func__, id, CUPTI_ERROR_INVALID_PARAMETER,
                [&](Transaction& machine) { return machine->graphs.Get(graph).id; });
}

CUptiResult cuptiGetGraphExecId(CUgraphExec executable, uint32_t* id) {
  if (Version() == kCupti12_1) return CUPTI_ERROR_API_NOT_IMPLEMENTED;
  return ReadId(__func__, id, CUPTI_ERROR_INVALID_PARAMETER, [&](Transaction& machine) {
    const Graph& graph = machine->graphs.Get(executable);
    Require(graph.executable);
    return graph.id;
  });
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  return ReadId(__func__, id, CUPTI_ERROR_INVALID_PARAMETER, [&](Transaction& machine) {
    const auto found = machine->node_ids.find(node);
    Require(found != machine->node_ids.end());
    return found->second;
  });
}

}  // extern "C"
}  // namespace sim
