#include "programs/cuda_work.h"
#include "programs/scenario.h"

__global__ void spin(uint64_t duration_ns) {
#ifdef __CUDA_ARCH__
  uint64_t start_ns = 0;
  uint64_t now_ns = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start_ns));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
  } while (now_ns - start_ns < duration_ns);
#else
  static_cast<void>(duration_ns);
#endif
}

void Check(cudaError_t result) { Require(result == cudaSuccess, cudaGetErrorString(result)); }
void Check(CUresult result) { Require(result == CUDA_SUCCESS, "a driver call succeeds"); }

const void* SpinKernel() { return reinterpret_cast<const void*>(spin); }
void Spin(uint64_t duration_ns, cudaStream_t stream) { spin<<<1, 1, 0, stream>>>(duration_ns); }

CUfunction KernelNamed(const std::string& name) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  Check(cudaFree(nullptr));
  Check(cuModuleLoadData(&module, ""));
  Check(cuModuleGetFunction(&kernel, module, name.c_str()));
  return kernel;
}

cudaStream_t NewStream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}
