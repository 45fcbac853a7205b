// libcuda: modules, and launches of kernels and host functions.
#include <algorithm>

#include "core/devices.h"
#include "core/entry_point.h"
#include "core/functions.h"
#include "core/graphs.h"
#include "core/settings.h"
#include "core/streams.h"

namespace sim {
namespace {

// Images are never read, so one module serves for all.
char the_module;

CUresult LaunchKernel(const Kernel& kernel, CUstream stream) {
  Transaction machine;
  const Completion done = Submit(machine, StreamOf(machine, stream), kernel);
  if (GetSettings().launch_blocking) machine.BlockUntil(done);
  return CUDA_SUCCESS;
}

CUresult LoadModule(CUmodule* module, const void* image) {
  Transaction machine;
  CurrentDevice(machine);
  Require(image != nullptr);
  Deref(module) = reinterpret_cast<CUmodule>(&the_module);
  return CUDA_SUCCESS;
}

void RequireFunction(CUfunction function) {
  Require(FindFunction(function) != nullptr, CUDA_ERROR_INVALID_HANDLE);
}

}  // namespace

SIM_DRIVER(cuModuleLoadData, (CUmodule * module, const void* image), (module, image)) {
  return LoadModule(module, image);
}

SIM_DRIVER(cuModuleLoadDataEx,
           (CUmodule * module, const void* image, unsigned count, CUjit_option* options,
            void** values),
           (module, image, count, options, values)) {
  return LoadModule(module, image);
}

SIM_DRIVER(cuModuleUnload, (CUmodule module), (module)) {
  return module == reinterpret_cast<CUmodule>(&the_module) ? CUDA_SUCCESS
                                                           : CUDA_ERROR_INVALID_HANDLE;
}

SIM_DRIVER(cuModuleGetFunction, (CUfunction * function, CUmodule module, const char* name),
           (function, module, name)) {
  Require(module == reinterpret_cast<CUmodule>(&the_module), CUDA_ERROR_INVALID_HANDLE);
  Require(name != nullptr);
  Deref(function) = reinterpret_cast<CUfunction>(RegisterFunction(name));
  return CUDA_SUCCESS;
}

// No attribute changes how long a simulated kernel takes.
SIM_DRIVER(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute attribute, int value),
           (function, attribute, value)) {
  RequireFunction(function);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor,
           (int* blocks, CUfunction function, int threads, size_t shared_bytes),
           (blocks, function, threads, shared_bytes)) {
  RequireFunction(function);
  Require(threads > 0);
  const size_t shared_limit_bytes =
      DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  Deref(blocks) =
      std::min({DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
                DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / threads,
                static_cast<int>(shared_limit_bytes / std::max<size_t>(shared_bytes, 1))});
  return CUDA_SUCCESS;
}

// Only a kernel would read the descriptor.
SIM_DRIVER(cuTensorMapEncodeTiled,
           (CUtensorMap * map, CUtensorMapDataType type, cuuint32_t rank, void* address,
            const cuuint64_t* shape, const cuuint64_t* strides, const cuuint32_t* box,
            const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
            CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill),
           (map, type, rank, address, shape, strides, box, steps, interleave, swizzle, promotion,
            fill)) {
  Deref(map) = {};
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuLaunchKernel, ptsz,
                (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                 unsigned by, unsigned bz, unsigned shared_bytes, CUstream stream, void** arguments,
                 void** extra),
                (function, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments, extra)) {
  return LaunchKernel(MakeKernel(function, {gx, gy, gz}, {bx, by, bz}, shared_bytes, arguments),
                      stream);
}

SIM_DRIVER_PAIR(cuLaunchCooperativeKernel, ptsz,
                (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                 unsigned by, unsigned bz, unsigned shared_bytes, CUstream stream,
                 void** arguments),
                (function, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments)) {
  Kernel kernel = MakeKernel(function, {gx, gy, gz}, {bx, by, bz}, shared_bytes, arguments);
  kernel.cooperative = true;
  return LaunchKernel(kernel, stream);
}

SIM_DRIVER_PAIR(cuLaunchKernelEx, ptsz,
                (const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra),
                (config, function, arguments, extra)) {
  const CUlaunchConfig& shape = Deref(config);
  return LaunchKernel(MakeKernel(function, {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                                 {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                                 shape.sharedMemBytes, arguments),
                      shape.hStream);
}

SIM_DRIVER_PAIR(cuLaunchHostFunc, ptsz, (CUstream stream, CUhostFn function, void* data),
                (stream, function, data)) {
  Require(function != nullptr);
  Transaction machine;
  Submit(machine, StreamOf(machine, stream), HostCall{[function, data] { function(data); }});
  return CUDA_SUCCESS;
}

// As in CUDA, this older form cannot be captured.
SIM_DRIVER_PAIR(cuStreamAddCallback, ptsz,
                (CUstream handle, CUstreamCallback callback, void* data, unsigned flags),
                (handle, callback, data, flags)) {
  Require(callback != nullptr && flags == 0);
  Transaction machine;
  Stream& stream = StreamOf(machine, handle);
  RefuseIfCapturing(stream);
  Submit(machine, stream,
         HostCall{[handle, callback, data] { callback(handle, CUDA_SUCCESS, data); }});
  return CUDA_SUCCESS;
}

}  // namespace sim
