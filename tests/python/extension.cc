// Native code that Python programs call, as they would a framework or an extension of their own.
#include <cuda_runtime_api.h>

extern "C" int AllocateInExtension() {
  void* block = nullptr;
  return cudaMalloc(&block, 1024) == cudaSuccess ? 0 : 1;
}
