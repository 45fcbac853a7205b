// The one part of the probe that needs nvcc and the CUDA runtime. It is loaded on demand.
#include <cuda_runtime.h>

__global__ void nothing() {}

// Returns null, or the name of the error.
extern "C" const char* LaunchWithChevrons() {
  nothing<<<1, 1>>>();
  cudaError_t result = cudaGetLastError();
  if (result == cudaSuccess) result = cudaDeviceSynchronize();
  return result == cudaSuccess ? nullptr : cudaGetErrorName(result);
}
