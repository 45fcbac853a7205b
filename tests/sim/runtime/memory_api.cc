// libcudart: allocations, copies and fills. The addresses decide a copy's direction.
#include "core/memory.h"
#include "runtime/entry_point.h"

namespace sim {
namespace {

CUdeviceptr Address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

template <typename Allocator>
CUresult AllocateInto(void** pointer, Allocator allocate) {
  Require(pointer != nullptr);
  CUdeviceptr address = 0;
  const CUresult result = allocate(&address);
  *pointer = reinterpret_cast<void*>(address);
  return result;
}

CUresult CopyRows(CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch,
                  size_t width_bytes, size_t rows, CUstream stream) {
  CUDA_MEMCPY2D copy{};
  copy.dstMemoryType = copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.dstDevice = to;
  copy.dstPitch = to_pitch;
  copy.srcDevice = from;
  copy.srcPitch = from_pitch;
  copy.WidthInBytes = width_bytes;
  copy.Height = rows;
  return cuMemcpy2DAsync(&copy, stream);
}

CUdeviceptr Corner(const cudaPitchedPtr& block, const cudaPos& at) {
  return Address(block.ptr) + (at.z * block.ysize + at.y) * block.pitch + at.x;
}

cudaPointerAttributes DescribePointer(const void* pointer) {
  cudaPointerAttributes attributes{};
  attributes.device = cudaInvalidDeviceId;
  attributes.hostPointer = const_cast<void*>(pointer);
  Transaction machine;
  const auto* found = RegionAround(machine, Address(pointer));
  if (found == nullptr || found->second.device == nullptr) return attributes;
  const Region& region = found->second;
  attributes.device = static_cast<int>(region.device->ordinal);
  attributes.devicePointer = attributes.hostPointer;
  if (region.kind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE) {
    attributes.type = cudaMemoryTypeDevice;
    attributes.hostPointer = nullptr;
  } else {
    const bool pinned = region.kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    attributes.type = pinned ? cudaMemoryTypeHost : cudaMemoryTypeManaged;
  }
  return attributes;
}

}  // namespace

SIM_RUNTIME(cudaMemGetInfo, v3020, (size_t * free_bytes, size_t* total_bytes),
            (free_bytes, total_bytes)) {
  return cuMemGetInfo(free_bytes, total_bytes);
}

SIM_RUNTIME(cudaMalloc, v3020, (void** pointer, size_t bytes), (pointer, bytes)) {
  return AllocateInto(pointer, [&](CUdeviceptr* address) {
    return bytes == 0 ? CUDA_SUCCESS : cuMemAlloc(address, bytes);
  });
}

SIM_RUNTIME(cudaMallocManaged, v6000, (void** pointer, size_t bytes, unsigned flags),
            (pointer, bytes, flags)) {
  return AllocateInto(
      pointer, [&](CUdeviceptr* address) { return cuMemAllocManaged(address, bytes, flags); });
}

SIM_RUNTIME(cudaMallocHost, v3020, (void** pointer, size_t bytes), (pointer, bytes)) {
  return cuMemHostAlloc(pointer, bytes, 0);
}

SIM_RUNTIME(cudaHostAlloc, v3020, (void** pointer, size_t bytes, unsigned flags),
            (pointer, bytes, flags)) {
  return cuMemHostAlloc(pointer, bytes, flags);
}

SIM_RUNTIME(cudaFree, v3020, (void* pointer), (pointer)) { return cuMemFree(Address(pointer)); }

SIM_RUNTIME(cudaFreeHost, v3020, (void* pointer), (pointer)) { return cuMemFreeHost(pointer); }

SIM_RUNTIME(cudaHostRegister, v4000, (void* pointer, size_t bytes, unsigned flags),
            (pointer, bytes, flags)) {
  return cuMemHostRegister(pointer, bytes, flags);
}

SIM_RUNTIME(cudaHostUnregister, v4000, (void* pointer), (pointer)) {
  return cuMemHostUnregister(pointer);
}

SIM_RUNTIME(cudaPointerGetAttributes, v4000,
            (cudaPointerAttributes * attributes, const void* pointer), (attributes, pointer)) {
  Deref(attributes) = DescribePointer(pointer);
  return CUDA_SUCCESS;
}

SIM_RUNTIME(cudaHostGetDevicePointer, v3020, (void** on_device, void* on_host, unsigned flags),
            (on_device, on_host, flags)) {
  Require(DescribePointer(on_host).type == cudaMemoryTypeHost);
  Deref(on_device) = on_host;
  return CUDA_SUCCESS;
}

SIM_RUNTIME_PAIR(cudaMallocAsync, v11020, ptsz, v11020,
                 (void** pointer, size_t bytes, cudaStream_t stream), (pointer, bytes, stream)) {
  return AllocateInto(
      pointer, [&](CUdeviceptr* address) { return cuMemAllocAsync(address, bytes, stream); });
}

SIM_RUNTIME_PAIR(cudaFreeAsync, v11020, ptsz, v11020, (void* pointer, cudaStream_t stream),
                 (pointer, stream)) {
  return cuMemFreeAsync(Address(pointer), stream);
}

SIM_RUNTIME(cudaDeviceGetDefaultMemPool, v11020, (cudaMemPool_t * pool, int device),
            (pool, device)) {
  return cuDeviceGetDefaultMemPool(pool, device);
}

SIM_RUNTIME(cudaMemPoolSetAttribute, v11020,
            (cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value),
            (pool, attribute, value)) {
  return cuMemPoolSetAttribute(pool, static_cast<CUmemPool_attribute>(attribute), value);
}

SIM_RUNTIME(cudaMemPoolGetAttribute, v11020,
            (cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value),
            (pool, attribute, value)) {
  return cuMemPoolGetAttribute(pool, static_cast<CUmemPool_attribute>(attribute), value);
}

SIM_RUNTIME(cudaMemPoolTrimTo, v11020, (cudaMemPool_t pool, size_t keep_bytes),
            (pool, keep_bytes)) {
  return cuMemPoolTrimTo(pool, keep_bytes);
}

SIM_RUNTIME_PAIR(cudaMemcpy, v3020, ptds, v7000,
                 (void* to, const void* from, size_t bytes, cudaMemcpyKind kind),
                 (to, from, bytes, kind)) {
  return cuMemcpy(Address(to), Address(from), bytes);
}

SIM_RUNTIME_PAIR(cudaMemcpyAsync, v3020, ptsz, v7000,
                 (void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                  cudaStream_t stream),
                 (to, from, bytes, kind, stream)) {
  return cuMemcpyAsync(Address(to), Address(from), bytes, stream);
}

SIM_RUNTIME(cudaMemcpyPeer, v4000,
            (void* to, int to_device, const void* from, int from_device, size_t bytes),
            (to, to_device, from, from_device, bytes)) {
  return cuMemcpy(Address(to), Address(from), bytes);
}

SIM_RUNTIME(cudaMemcpyPeerAsync, v4000,
            (void* to, int to_device, const void* from, int from_device, size_t bytes,
             cudaStream_t stream),
            (to, to_device, from, from_device, bytes, stream)) {
  return cuMemcpyAsync(Address(to), Address(from), bytes, stream);
}

SIM_RUNTIME_PAIR(cudaMemcpy2DAsync, v3020, ptsz, v7000,
                 (void* to, size_t to_pitch, const void* from, size_t from_pitch,
                  size_t width_bytes, size_t rows, cudaMemcpyKind kind, cudaStream_t stream),
                 (to, to_pitch, from, from_pitch, width_bytes, rows, kind, stream)) {
  return CopyRows(Address(to), to_pitch, Address(from), from_pitch, width_bytes, rows, stream);
}

SIM_RUNTIME_PAIR(cudaMemcpy3DPeerAsync, v4000, ptsz, v7000,
                 (const cudaMemcpy3DPeerParms* params_3d, cudaStream_t stream),
                 (params_3d, stream)) {
  const cudaMemcpy3DPeerParms& c = Deref(params_3d);
  Require(c.srcArray == nullptr && c.dstArray == nullptr && c.extent.depth == 1,
          CUDA_ERROR_NOT_SUPPORTED);
  return CopyRows(Corner(c.dstPtr, c.dstPos), c.dstPtr.pitch, Corner(c.srcPtr, c.srcPos),
                  c.srcPtr.pitch, c.extent.width, c.extent.height, stream);
}

SIM_RUNTIME_PAIR(cudaMemset, v3020, ptds, v7000, (void* pointer, int value, size_t bytes),
                 (pointer, value, bytes)) {
  return cuMemsetD8(Address(pointer), static_cast<unsigned char>(value), bytes);
}

SIM_RUNTIME_PAIR(cudaMemsetAsync, v3020, ptsz, v7000,
                 (void* pointer, int value, size_t bytes, cudaStream_t stream),
                 (pointer, value, bytes, stream)) {
  return cuMemsetD8Async(Address(pointer), static_cast<unsigned char>(value), bytes, stream);
}

}  // namespace sim
