// libcuda: start-up, errors, devices, contexts and peers.
#include <cstdio>
#include <vector>

#include "core/devices.h"
#include "core/entry_point.h"
#include "core/enum_name.h"
#include "core/settings.h"

namespace sim {
namespace {

constexpr EnumName kErrorNames[] = {
#include "driver_error_names.inc"
};

// The contexts that were current before each push.
thread_local std::vector<Device*> outer_devices;

// Returns the earlier state.
bool SetPeerAccess(CUcontext context, bool enabled) {
  Transaction machine;
  Device& device = CurrentDevice(machine);
  const Device& peer = DeviceOf(machine, context);
  Require(&peer != &device, CUDA_ERROR_INVALID_DEVICE);
  Require(!enabled || GetSettings().has_peer_access, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  const bool was_enabled = device.peer_access[peer.ordinal];
  device.peer_access[peer.ordinal] = enabled;
  return was_enabled;
}

}  // namespace

extern "C" CUresult cuGetErrorName(CUresult error, const char** name) {
  if (name == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *name = FindName(kErrorNames, error);
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

extern "C" CUresult cuGetErrorString(CUresult error, const char** text) {
  return cuGetErrorName(error, text);
}

// These two exist for the subscriber to see.
extern "C" CUresult cuProfilerStart() {
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, kNoParams,
                    [] { return CUDA_SUCCESS; });
}

extern "C" CUresult cuProfilerStop() {
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, kNoParams, [] { return CUDA_SUCCESS; });
}

SIM_DRIVER(cuInit, (unsigned flags), (flags)) {
  return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

SIM_DRIVER(cuDriverGetVersion, (int* version), (version)) {
  Deref(version) = GetSettings().driver_version;
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuDeviceGetCount, (int* count), (count)) {
  Deref(count) = DeviceCount();
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuDeviceGet, (CUdevice * device, int ordinal), (device, ordinal)) {
  Transaction machine;
  Deref(device) = DeviceAt(machine, ordinal).ordinal;
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuDeviceGetAttribute, (int* value, CUdevice_attribute attribute, CUdevice device),
           (value, attribute, device)) {
  Transaction machine;
  const int bus = 1 + DeviceAt(machine, device).physical_index;
  Deref(value) = attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? bus : DeviceAttribute(attribute);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuDeviceGetName, (char* name, int length, CUdevice device), (name, length, device)) {
  Transaction machine;
  DeviceAt(machine, device);
  Require(name != nullptr && length > 0);
  std::snprintf(name, length, "%s", kDeviceName);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuDeviceGetUuid_v2, (CUuuid * uuid, CUdevice device), (uuid, device)) {
  Transaction machine;
  Deref(uuid) = DeviceUuid(DeviceAt(machine, device).physical_index);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuDeviceTotalMem_v2, (size_t * bytes, CUdevice device), (bytes, device)) {
  Transaction machine;
  DeviceAt(machine, device);
  Deref(bytes) = kDeviceMemoryBytes;
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice device), (context, device)) {
  Transaction machine;
  Deref(context) = WithContext(machine, DeviceAt(machine, device)).Context();
  return CUDA_SUCCESS;
}

// A context lasts as long as the process.
SIM_DRIVER(cuDevicePrimaryCtxRelease_v2, (CUdevice device), (device)) {
  Transaction machine;
  return DeviceAt(machine, device).context_id != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

SIM_DRIVER(cuDevicePrimaryCtxGetState, (CUdevice device, unsigned* flags, int* active),
           (device, flags, active)) {
  Transaction machine;
  Deref(active) = DeviceAt(machine, device).context_id != 0;
  Deref(flags) = 0;
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuCtxPushCurrent_v2, (CUcontext context), (context)) {
  Transaction machine;
  Device& device = DeviceOf(machine, context);
  outer_devices.push_back(BoundDevice());
  BindDevice(&device);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuCtxPopCurrent_v2, (CUcontext * context), (context)) {
  Require(BoundDevice() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  if (context != nullptr) *context = BoundDevice()->Context();
  BindDevice(outer_devices.empty() ? nullptr : outer_devices.back());
  if (!outer_devices.empty()) outer_devices.pop_back();
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuCtxSetCurrent, (CUcontext context), (context)) {
  Transaction machine;
  BindDevice(context != nullptr ? &DeviceOf(machine, context) : nullptr);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuCtxGetCurrent, (CUcontext * context), (context)) {
  Deref(context) = BoundDevice() != nullptr ? BoundDevice()->Context() : nullptr;
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuCtxGetDevice, (CUdevice * device), (device)) {
  Transaction machine;
  Deref(device) = CurrentDevice(machine).ordinal;
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuDeviceCanAccessPeer, (int* can, CUdevice device, CUdevice peer), (can, device, peer)) {
  Transaction machine;
  const bool differ = &DeviceAt(machine, device) != &DeviceAt(machine, peer);
  Deref(can) = differ && GetSettings().has_peer_access;
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags), (peer, flags)) {
  Require(flags == 0);
  return SetPeerAccess(peer, true) ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_SUCCESS;
}

SIM_DRIVER(cuCtxDisablePeerAccess, (CUcontext peer), (peer)) {
  return SetPeerAccess(peer, false) ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}

}  // namespace sim
