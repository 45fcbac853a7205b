// libcudart: errors, devices and peers.
#include <cstdio>
#include <utility>

#include "core/devices.h"
#include "core/enum_name.h"
#include "core/streams.h"
#include "runtime/entry_point.h"
#include "unmodelled/unmodelled.h"

// Their header ships in a package of its own, which an installation may lack.
extern "C" CUresult cuProfilerStart();
extern "C" CUresult cuProfilerStop();

namespace sim {
namespace {

constexpr EnumName kErrorNames[] = {
#include "runtime_error_names.inc"
};

constexpr EnumName kErrorTexts[] = {
    {cudaSuccess, "no error"},
    {cudaErrorInvalidValue, "invalid argument"},
    {cudaErrorMemoryAllocation, "out of memory"},
    {cudaErrorInitializationError, "initialization error"},
    {cudaErrorCudartUnloading, "driver shutting down"},
    {cudaErrorNoDevice, "no CUDA-capable device is detected"},
    {cudaErrorInvalidDevice, "invalid device ordinal"},
    {cudaErrorNotReady, "device not ready"},
    {cudaErrorNotPermitted, "operation not permitted"},
    {cudaErrorNotSupported, "operation not supported"},
};

int CurrentOrdinal() { return BoundDevice() != nullptr ? BoundDevice()->ordinal : 0; }

CUcontext PrimaryContext(int device) {
  CUcontext context = nullptr;
  Check(cuDevicePrimaryCtxRetain(&context, device));
  return context;
}

void FillLimits(cudaDeviceProp& p) {
  for (int axis = 0; axis < 3; ++axis) {
    p.maxThreadsDim[axis] = DeviceAttribute(
        static_cast<CUdevice_attribute>(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis));
    p.maxGridSize[axis] =
        DeviceAttribute(static_cast<CUdevice_attribute>(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis));
  }
  p.multiProcessorCount = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  p.warpSize = DeviceAttribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  p.maxThreadsPerBlock = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  p.maxThreadsPerMultiProcessor =
      DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  p.regsPerBlock = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  p.sharedMemPerBlock = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  p.sharedMemPerBlockOptin = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  p.sharedMemPerMultiprocessor =
      DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  p.l2CacheSize = DeviceAttribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  p.maxBlocksPerMultiProcessor = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
  p.regsPerMultiprocessor = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  p.totalConstMem = DeviceAttribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY);
  p.memPitch = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH);
  p.textureAlignment = DeviceAttribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
}

cudaError_t ReadLastError(uint32_t id) {
  return CallRuntime(id, kNoParams, [] { return AsResult(LastError()); });
}

}  // namespace

cudaError_t& LastError() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

int64_t RefuseRuntimeCall(const char* function) {
  LastError() = cudaErrorNotSupported;
  return Refuse(function, cudaErrorNotSupported);
}

extern "C" const char* cudaGetErrorName(cudaError_t error) {
  const char* name = FindName(kErrorNames, error);
  return name != nullptr ? name : "unrecognized error code";
}

extern "C" const char* cudaGetErrorString(cudaError_t error) {
  const char* text = FindName(kErrorTexts, error);
  return text != nullptr ? text : cudaGetErrorName(error);
}

extern "C" cudaError_t cudaPeekAtLastError() {
  return ReadLastError(CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020);
}

extern "C" cudaError_t cudaGetLastError() {
  ReadLastError(CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020);
  return std::exchange(LastError(), cudaSuccess);
}

extern "C" cudaError_t cudaDeviceSynchronize() {
  return CallRuntime(CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020, kNoParams,
                     [] { return cuCtxSynchronize_v2(nullptr); });
}

extern "C" cudaError_t cudaProfilerStart() {
  return CallRuntime(CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000, kNoParams, cuProfilerStart);
}

extern "C" cudaError_t cudaProfilerStop() {
  return CallRuntime(CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStop_v4000, kNoParams, cuProfilerStop);
}

SIM_RUNTIME(cudaDriverGetVersion, v3020, (int* version), (version)) {
  return cuDriverGetVersion(version);
}

SIM_RUNTIME(cudaRuntimeGetVersion, v3020, (int* version), (version)) {
  Deref(version) = CUDART_VERSION;
  return CUDA_SUCCESS;
}

SIM_RUNTIME(cudaGetDeviceCount, v3020, (int* count), (count)) { return cuDeviceGetCount(count); }

SIM_RUNTIME(cudaGetDevice, v3020, (int* device), (device)) {
  Deref(device) = CurrentOrdinal();
  return CUDA_SUCCESS;
}

SIM_RUNTIME(cudaSetDevice, v3020, (int device), (device)) {
  return cuCtxSetCurrent(PrimaryContext(device));
}

// The flags choose how a thread waits, and here there is one way.
SIM_RUNTIME(cudaSetDeviceFlags, v3020, (unsigned flags), (flags)) {
  return (flags & ~cudaDeviceMask) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

SIM_RUNTIME(cudaDeviceGetAttribute, v5000, (int* value, cudaDeviceAttr attribute, int device),
            (value, attribute, device)) {
  return cuDeviceGetAttribute(value, static_cast<CUdevice_attribute>(attribute), device);
}

SIM_RUNTIME(cudaGetDeviceProperties, v12000, (cudaDeviceProp * properties, int device),
            (properties, device)) {
  cudaDeviceProp& p = Deref(properties) = {};
  Check(cuDeviceGetName(p.name, sizeof p.name, device));
  Check(cuDeviceGetUuid_v2(&p.uuid, device));
  Check(cuDeviceGetAttribute(&p.pciBusID, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device));
  p.totalGlobalMem = kDeviceMemoryBytes;
  p.major = DeviceAttribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  p.minor = DeviceAttribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  p.concurrentKernels = p.cooperativeLaunch = p.managedMemory = p.unifiedAddressing = 1;
  p.canMapHostMemory = p.hostRegisterSupported = p.memoryPoolsSupported = 1;
  p.streamPrioritiesSupported = 1;
  FillLimits(p);
  return CUDA_SUCCESS;
}

SIM_RUNTIME(cudaDeviceGetPCIBusId, v4010, (char* text, int length, int device),
            (text, length, device)) {
  int bus = 0;
  Check(cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device));
  Require(text != nullptr && length > 0);
  std::snprintf(text, length, "0000:%02X:00.0", bus);
  return CUDA_SUCCESS;
}

SIM_RUNTIME(cudaDeviceGetStreamPriorityRange, v5050, (int* lowest, int* highest),
            (lowest, highest)) {
  if (lowest != nullptr) *lowest = 0;
  if (highest != nullptr) *highest = kHighestPriority;
  return CUDA_SUCCESS;
}

SIM_RUNTIME(cudaDeviceCanAccessPeer, v4000, (int* can, int device, int peer), (can, device, peer)) {
  return cuDeviceCanAccessPeer(can, device, peer);
}

SIM_RUNTIME(cudaDeviceEnablePeerAccess, v4000, (int peer, unsigned flags), (peer, flags)) {
  return cuCtxEnablePeerAccess(PrimaryContext(peer), flags);
}

SIM_RUNTIME(cudaDeviceDisablePeerAccess, v4000, (int peer), (peer)) {
  return cuCtxDisablePeerAccess(PrimaryContext(peer));
}

}  // namespace sim
