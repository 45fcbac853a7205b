// libcuda: allocations, pools, copies and fills.
#include <algorithm>

#include "core/devices.h"
#include "core/entry_point.h"
#include "core/memory.h"

namespace sim {
namespace {

uintptr_t Address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

CUresult CopyNow(uintptr_t to, uintptr_t from, size_t bytes) {
  IssueCopy(to, from, bytes, nullptr, /*async=*/false);
  return CUDA_SUCCESS;
}

CUresult CopyLater(uintptr_t to, uintptr_t from, size_t bytes, CUstream stream) {
  IssueCopy(to, from, bytes, stream, /*async=*/true);
  return CUDA_SUCCESS;
}

// A pool's handle is the address of its device.
Device& DeviceOfPool(Transaction& machine, CUmemoryPool pool) {
  return DeviceOf(machine, reinterpret_cast<CUcontext>(pool));
}

}  // namespace

SIM_DRIVER(cuMemGetInfo_v2, (size_t * free_bytes, size_t* total_bytes), (free_bytes, total_bytes)) {
  Transaction machine;
  const uint64_t used_bytes = std::min(CurrentDevice(machine).used_bytes, kDeviceMemoryBytes);
  if (free_bytes != nullptr) *free_bytes = kDeviceMemoryBytes - used_bytes;
  if (total_bytes != nullptr) *total_bytes = kDeviceMemoryBytes;
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemAlloc_v2, (CUdeviceptr * address, size_t bytes), (address, bytes)) {
  Require(address != nullptr);
  *address = Allocate(CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, bytes);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemAllocManaged, (CUdeviceptr * address, size_t bytes, unsigned flags),
           (address, bytes, flags)) {
  Require(address != nullptr);
  *address = Allocate(CUPTI_ACTIVITY_MEMORY_KIND_MANAGED, bytes);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemHostAlloc, (void** pointer, size_t bytes, unsigned flags),
           (pointer, bytes, flags)) {
  Deref(pointer) = nullptr;
  if (bytes == 0) return CUDA_SUCCESS;
  *pointer = reinterpret_cast<void*>(Allocate(CUPTI_ACTIVITY_MEMORY_KIND_PINNED, bytes));
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemFree_v2, (CUdeviceptr address), (address)) {
  Free(address, /*on_host=*/false);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemFreeHost, (void* pointer), (pointer)) {
  Free(Address(pointer), /*on_host=*/true);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemHostRegister_v2, (void* pointer, size_t bytes, unsigned flags),
           (pointer, bytes, flags)) {
  Require(pointer != nullptr && bytes > 0);
  Transaction machine;
  const Region region{Region::Source::kRegistered, CUPTI_ACTIVITY_MEMORY_KIND_PINNED, bytes,
                      &CurrentDevice(machine)};
  return machine->regions.emplace(Address(pointer), region).second
             ? CUDA_SUCCESS
             : CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
}

SIM_DRIVER(cuMemHostUnregister, (void* pointer), (pointer)) {
  Transaction machine;
  const auto found = machine->regions.find(Address(pointer));
  Require(found != machine->regions.end() && found->second.source == Region::Source::kRegistered,
          CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  machine->regions.erase(found);
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuMemAllocAsync, ptsz, (CUdeviceptr * address, size_t bytes, CUstream stream),
                (address, bytes, stream)) {
  Require(address != nullptr);
  *address = AllocateFromPool(bytes, stream);
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuMemFreeAsync, ptsz, (CUdeviceptr address, CUstream stream), (address, stream)) {
  FreeOnStream(address, stream);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuDeviceGetDefaultMemPool, (CUmemoryPool * pool, CUdevice device), (pool, device)) {
  Transaction machine;
  Deref(pool) = reinterpret_cast<CUmemoryPool>(&DeviceAt(machine, device));
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void* value),
           (pool, attribute, value)) {
  Transaction machine;
  Device& device = DeviceOfPool(machine, pool);
  // These only permit ways of reusing memory, and a pool is free not to take them.
  if (attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES) return CUDA_SUCCESS;
  Require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CUDA_ERROR_NOT_SUPPORTED);
  device.pool.release_threshold_bytes = Deref(static_cast<uint64_t*>(value));
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemPoolGetAttribute, (CUmemoryPool handle, CUmemPool_attribute attribute, void* value),
           (handle, attribute, value)) {
  Transaction machine;
  const Device::Pool& pool = DeviceOfPool(machine, handle).pool;
  uint64_t& bytes = Deref(static_cast<uint64_t*>(value));
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      bytes = pool.release_threshold_bytes;
      return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      bytes = pool.size_bytes;
      return CUDA_SUCCESS;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      bytes = pool.used_bytes;
      return CUDA_SUCCESS;
    default:
      return CUDA_ERROR_NOT_SUPPORTED;
  }
}

SIM_DRIVER(cuMemPoolTrimTo, (CUmemoryPool pool, size_t keep_bytes), (pool, keep_bytes)) {
  Transaction machine;
  TrimPool(machine, DeviceOfPool(machine, pool), keep_bytes);
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuMemcpy, ptds, (CUdeviceptr to, CUdeviceptr from, size_t bytes),
                (to, from, bytes)) {
  return CopyNow(to, from, bytes);
}

SIM_DRIVER_PAIR(cuMemcpyHtoD_v2, ptds, (CUdeviceptr to, const void* from, size_t bytes),
                (to, from, bytes)) {
  return CopyNow(to, Address(from), bytes);
}

SIM_DRIVER_PAIR(cuMemcpyDtoH_v2, ptds, (void* to, CUdeviceptr from, size_t bytes),
                (to, from, bytes)) {
  return CopyNow(Address(to), from, bytes);
}

SIM_DRIVER_PAIR(cuMemcpyDtoD_v2, ptds, (CUdeviceptr to, CUdeviceptr from, size_t bytes),
                (to, from, bytes)) {
  return CopyNow(to, from, bytes);
}

SIM_DRIVER_PAIR(cuMemcpyPeer, ptds,
                (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                 size_t bytes),
                (to, to_context, from, from_context, bytes)) {
  return CopyNow(to, from, bytes);
}

SIM_DRIVER_PAIR(cuMemcpyDtoDAsync_v2, ptsz,
                (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
                (to, from, bytes, stream)) {
  return CopyLater(to, from, bytes, stream);
}

SIM_DRIVER_PAIR(cuMemcpyPeerAsync, ptsz,
                (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                 size_t bytes, CUstream stream),
                (to, to_context, from, from_context, bytes, stream)) {
  return CopyLater(to, from, bytes, stream);
}

SIM_DRIVER_PAIR(cuMemcpyAsync, ptsz,
                (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
                (to, from, bytes, stream)) {
  return CopyLater(to, from, bytes, stream);
}

SIM_DRIVER_PAIR(cuMemcpyHtoDAsync_v2, ptsz,
                (CUdeviceptr to, const void* from, size_t bytes, CUstream stream),
                (to, from, bytes, stream)) {
  return CopyLater(to, Address(from), bytes, stream);
}

SIM_DRIVER_PAIR(cuMemcpyDtoHAsync_v2, ptsz,
                (void* to, CUdeviceptr from, size_t bytes, CUstream stream),
                (to, from, bytes, stream)) {
  return CopyLater(Address(to), from, bytes, stream);
}

SIM_DRIVER_PAIR(cuMemcpy2DAsync_v2, ptsz, (const CUDA_MEMCPY2D* params_2d, CUstream stream),
                (params_2d, stream)) {
  const CUDA_MEMCPY2D& c = Deref(params_2d);
  Require(c.srcArray == nullptr && c.dstArray == nullptr, CUDA_ERROR_NOT_SUPPORTED);
  Require(c.Height <= 1 || c.WidthInBytes <= std::min(c.srcPitch, c.dstPitch));
  const uintptr_t to = c.dstMemoryType == CU_MEMORYTYPE_HOST ? Address(c.dstHost) : c.dstDevice;
  const uintptr_t from = c.srcMemoryType == CU_MEMORYTYPE_HOST ? Address(c.srcHost) : c.srcDevice;
  IssueCopy({{to + c.dstY * c.dstPitch + c.dstXInBytes, c.dstPitch},
             {from + c.srcY * c.srcPitch + c.srcXInBytes, c.srcPitch},
             c.WidthInBytes,
             c.Height,
             /*async=*/true},
            stream);
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuMemsetD8_v2, ptds, (CUdeviceptr address, unsigned char value, size_t bytes),
                (address, value, bytes)) {
  IssueFill(address, value, bytes, nullptr, /*async=*/false);
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuMemsetD8Async, ptsz,
                (CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream),
                (address, value, bytes, stream)) {
  IssueFill(address, value, bytes, stream, /*async=*/true);
  return CUDA_SUCCESS;
}

}  // namespace sim
