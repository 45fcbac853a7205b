// Declares what nvcc builds in, so that clang-tidy can read .cu files: clang's own CUDA headers
// work only with toolkits older than itself.
#pragma once
#pragma clang system_header

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))

// clang's <new> needs malloc declared first.
#include <stdlib.h>

#include <cuda_runtime.h>

extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
// <<<>>> calls one or the other, depending on whether clang finds a toolkit.
extern "C" int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void* = nullptr);
extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t = nullptr);

__device__ void __syncthreads();
__device__ float __shfl_xor_sync(unsigned mask, float value, int lane_mask);
__device__ float __expf(float value);
__device__ float rsqrtf(float value);
__device__ void __nanosleep(unsigned duration_ns);
