// The part of libcublas that llama.cpp imports. Each product is one kernel, launched through the
// driver. cuBLAS's headers are not needed to build this: its enumerations are passed as int, and
// the arguments after the last one that matters are left undeclared, as the x86-64 ABI allows.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include "core/functions.h"

namespace sim {
namespace {

constexpr int kSuccess = 0;
constexpr int kNotInitialized = 1;
constexpr int kExecutionFailed = 13;

struct Blas {
  CUstream stream = nullptr;
};

int Launch(const Blas* blas, const char* name, int rows, int columns) {
  constexpr int kTile = 64;
  if (blas == nullptr) return kNotInitialized;
  if (rows <= 0 || columns <= 0) return kSuccess;
  const CUresult result = cuLaunchKernel(reinterpret_cast<CUfunction>(RegisterFunction(name)),
                                         (rows + kTile - 1) / kTile, (columns + kTile - 1) / kTile,
                                         1, 256, 1, 1, 0, blas->stream, nullptr, nullptr);
  return result == CUDA_SUCCESS ? kSuccess : kExecutionFailed;
}

}  // namespace

extern "C" {

int cublasCreate_v2(Blas** blas) {
  if (cudaFree(nullptr) != cudaSuccess) return kNotInitialized;  // Makes a context current.
  *blas = new Blas;
  return kSuccess;
}

int cublasDestroy_v2(Blas* blas) {
  delete blas;
  return kSuccess;
}

int cublasSetStream_v2(Blas* blas, CUstream stream) {
  if (blas == nullptr) return kNotInitialized;
  blas->stream = stream;
  return kSuccess;
}

int cublasSetMathMode(Blas* blas, int /*mode*/) {
  return blas != nullptr ? kSuccess : kNotInitialized;
}

const char* cublasGetStatusString(int status) {
  if (status == kSuccess) return "success";
  return status == kNotInitialized ? "the library was not initialized" : "the launch failed";
}

int cublasSgemm_v2(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_sgemm", rows, columns);
}

int cublasGemmEx(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_gemm", rows, columns);
}

int cublasGemmBatchedEx(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_gemm_batched", rows, columns);
}

int cublasGemmStridedBatchedEx(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_gemm_strided_batched", rows, columns);
}

int cublasStrsmBatched(Blas* blas, int /*side*/, int /*fill*/, int /*op*/, int /*diagonal*/,
                       int rows, int columns) {
  return Launch(blas, "simulated_trsm_batched", rows, columns);
}

}  // extern "C"
}  // namespace sim
