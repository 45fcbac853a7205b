// libcuda: start-up, errors, devices and contexts.
#include <cstdio>

#include "core/devices.h"
#include "core/entry_point.h"
#include "core/enum_name.h"
#include "core/settings.h"

namespace sim {
namespace {

constexpr EnumName kErrorNames[] = {
#include "driver_error_names.inc"
};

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

}  // namespace sim
