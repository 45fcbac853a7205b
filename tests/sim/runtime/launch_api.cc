// libcudart: launches, and the functions that nvcc's generated code calls.
#include "core/devices.h"
#include "core/functions.h"
#include "core/settings.h"
#include "runtime/entry_point.h"

namespace sim {
namespace {

// What stands between <<< and >>>. Arguments may launch kernels of their own, hence the stack.
struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};
constexpr int kMaxConfigurations = 8;
thread_local Configuration configurations[kMaxConfigurations];
thread_local int configuration_count = 0;

CUfunction FunctionOf(const void* host_stub) {
  Function* function = FindFunction(host_stub);
  Require(function != nullptr, AsResult(cudaErrorInvalidDeviceFunction));
  return reinterpret_cast<CUfunction>(function);
}

CUresult Launch(const void* host_stub, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                cudaStream_t stream) {
  return cuLaunchKernel(FunctionOf(host_stub), grid.x, grid.y, grid.z, block.x, block.y, block.z,
                        static_cast<unsigned>(shared_bytes), stream, arguments, nullptr);
}

// Which of two ids CUPTI reports for <<<>>> is not documented, so a setting decides.
cudaError_t LaunchFromChevrons(uint32_t own_id, uint32_t public_id,
                               const cudaLaunchKernel_v7000_params& p) {
  return CallRuntime(GetSettings().chevrons_have_own_id ? own_id : public_id, &p, [&] {
    return Launch(p.func, p.gridDim, p.blockDim, p.args, p.sharedMem, p.stream);
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chooses these names.
extern "C" {

// Device code and variables are never used, so only function names are kept.
void** __cudaRegisterFatBinary(void* image) {
  static void* handle = nullptr;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void** handle) {}
void __cudaUnregisterFatBinary(void** handle) {}
char __cudaInitModule(void** handle) { return 1; }
void __cudaRegisterVar(void** handle, char* host_variable, char* device_address, const char* name,
                       int is_extern, size_t bytes, int is_constant, int is_global) {}

void __cudaRegisterFunction(void** handle, const char* host_stub, char* device_function,
                            const char* name, int thread_limit, uint3* thread_id, uint3* block_id,
                            dim3* block, dim3* grid, int* warp_size) {
  RegisterFunction(name, host_stub);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  if (configuration_count == kMaxConfigurations) Abort("<<<>>> launches are nested too deeply");
  configurations[configuration_count++] = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  if (configuration_count == 0) return LastError() = cudaErrorMissingConfiguration;
  const Configuration& top = configurations[--configuration_count];
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = top.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* host_stub) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(host_stub));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return LaunchFromChevrons(CUPTI_RUNTIME_TRACE_CBID___cudaLaunchKernel_v13000,
                            CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
                            {kernel, grid, block, arguments, shared_bytes, stream});
}

cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                                    size_t shared_bytes, cudaStream_t stream) {
  return LaunchFromChevrons(CUPTI_RUNTIME_TRACE_CBID___cudaLaunchKernel_ptsz_v13000,
                            CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000,
                            {kernel, grid, block, arguments, shared_bytes, stream});
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

SIM_RUNTIME_PAIR(cudaLaunchKernel, v7000, ptsz, v7000,
                 (const void* host_stub, dim3 grid, dim3 block, void** arguments,
                  size_t shared_bytes, cudaStream_t stream),
                 (host_stub, grid, block, arguments, shared_bytes, stream)) {
  return Launch(host_stub, grid, block, arguments, shared_bytes, stream);
}

SIM_RUNTIME_PAIR(cudaLaunchCooperativeKernel, v9000, ptsz, v9000,
                 (const void* host_stub, dim3 grid, dim3 block, void** arguments,
                  size_t shared_bytes, cudaStream_t stream),
                 (host_stub, grid, block, arguments, shared_bytes, stream)) {
  return cuLaunchCooperativeKernel(FunctionOf(host_stub), grid.x, grid.y, grid.z, block.x, block.y,
                                   block.z, static_cast<unsigned>(shared_bytes), stream, arguments);
}

SIM_RUNTIME_PAIR(cudaLaunchKernelExC, v11060, ptsz, v11060,
                 (const cudaLaunchConfig_t* config, const void* host_stub, void** arguments),
                 (config, host_stub, arguments)) {
  const dim3 grid = Deref(config).gridDim;
  const dim3 block = config->blockDim;
  const auto shared_bytes = static_cast<unsigned>(config->dynamicSmemBytes);
  const CUlaunchConfig shape{grid.x,  grid.y,       grid.z,         block.x, block.y,
                             block.z, shared_bytes, config->stream, nullptr, 0};
  return cuLaunchKernelEx(&shape, FunctionOf(host_stub), arguments, nullptr);
}

SIM_RUNTIME(cudaFuncGetAttributes, v3020, (cudaFuncAttributes * attributes, const void* host_stub),
            (attributes, host_stub)) {
  FunctionOf(host_stub);
  Deref(attributes) = {};
  attributes->maxThreadsPerBlock = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  attributes->maxDynamicSharedSizeBytes =
      DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  attributes->numRegs = kRegistersPerThread;
  attributes->binaryVersion = 10 * DeviceAttribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  attributes->ptxVersion = attributes->binaryVersion;
  return CUDA_SUCCESS;
}

SIM_RUNTIME(cudaFuncSetAttribute, v9000,
            (const void* host_stub, cudaFuncAttribute attribute, int value),
            (host_stub, attribute, value)) {
  return cuFuncSetAttribute(FunctionOf(host_stub), static_cast<CUfunction_attribute>(attribute),
                            value);
}

SIM_RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, v7000,
            (int* blocks, const void* host_stub, int threads, size_t shared_bytes, unsigned flags),
            (blocks, host_stub, threads, shared_bytes, flags)) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, FunctionOf(host_stub), threads,
                                                     shared_bytes);
}

SIM_RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor, v6050,
            (int* blocks, const void* host_stub, int threads, size_t shared_bytes),
            (blocks, host_stub, threads, shared_bytes)) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, FunctionOf(host_stub), threads,
                                                     shared_bytes);
}

SIM_RUNTIME_PAIR(cudaLaunchHostFunc, v10000, ptsz, v10000,
                 (cudaStream_t stream, cudaHostFn_t function, void* data),
                 (stream, function, data)) {
  return cuLaunchHostFunc(stream, function, data);
}

// The two kinds of callback differ only in the enumeration that carries the status.
SIM_RUNTIME_PAIR(cudaStreamAddCallback, v5000, ptsz, v7000,
                 (cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags),
                 (stream, callback, data, flags)) {
  return cuStreamAddCallback(
      stream, reinterpret_cast<CUstreamCallback>(reinterpret_cast<void*>(callback)), data, flags);
}

}  // namespace sim
