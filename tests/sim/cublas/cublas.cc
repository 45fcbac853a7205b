// libcublas: handles, and the products that llama.cpp and PyTorch use.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include "cublas/product.h"

namespace sim {
namespace {

struct Blas {
  CUstream stream = nullptr;
  int math_mode = 0;
  int pointer_mode = 0;
};

int Launch(const Blas* blas, const char* name, int rows, int columns) {
  return blas != nullptr ? LaunchProduct(name, rows, columns, blas->stream) : kBlasNotInitialized;
}

template <typename T>
int Set(Blas* blas, T Blas::*field, T value) {
  if (blas == nullptr) return kBlasNotInitialized;
  blas->*field = value;
  return kBlasSuccess;
}

template <typename T>
int Get(const Blas* blas, T Blas::*field, T* value) {
  if (blas == nullptr) return kBlasNotInitialized;
  if (value == nullptr) return kBlasInvalidValue;
  *value = blas->*field;
  return kBlasSuccess;
}

}  // namespace

extern "C" {

int cublasCreate_v2(Blas** blas) {
  if (cudaFree(nullptr) != cudaSuccess) return kBlasNotInitialized;  // Makes a context current.
  *blas = new Blas;
  return kBlasSuccess;
}

int cublasDestroy_v2(Blas* blas) {
  delete blas;
  return kBlasSuccess;
}

int cublasSetStream_v2(Blas* blas, CUstream stream) { return Set(blas, &Blas::stream, stream); }
int cublasGetStream_v2(Blas* blas, CUstream* stream) { return Get(blas, &Blas::stream, stream); }
int cublasSetMathMode(Blas* blas, int mode) { return Set(blas, &Blas::math_mode, mode); }
int cublasGetMathMode(Blas* blas, int* mode) { return Get(blas, &Blas::math_mode, mode); }
int cublasSetPointerMode_v2(Blas* blas, int mode) { return Set(blas, &Blas::pointer_mode, mode); }
int cublasGetPointerMode_v2(Blas* blas, int* mode) { return Get(blas, &Blas::pointer_mode, mode); }

// No product here needs a workspace.
int cublasSetWorkspace_v2(Blas* blas) {
  return blas != nullptr ? kBlasSuccess : kBlasNotInitialized;
}

const char* cublasGetStatusString(int status) {
  switch (status) {
    case kBlasSuccess:
      return "success";
    case kBlasNotInitialized:
      return "the library was not initialized";
    case kBlasInvalidValue:
      return "an unsupported value or parameter was passed to the function";
    case kBlasNotSupported:
      return "the requested functionality is not supported";
    default:
      return "the launch failed";
  }
}

int cublasSgemm_v2(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_sgemm", rows, columns);
}

int cublasDgemm_v2(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_dgemm", rows, columns);
}

int cublasSgemmEx(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_gemm", rows, columns);
}

int cublasGemmEx(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_gemm", rows, columns);
}

int cublasGemmBatchedEx(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_gemm_batched", rows, columns);
}

int cublasSgemmStridedBatched(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_sgemm_strided_batched", rows, columns);
}

int cublasDgemmStridedBatched(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_dgemm_strided_batched", rows, columns);
}

int cublasGemmStridedBatchedEx(Blas* blas, int /*op_a*/, int /*op_b*/, int rows, int columns) {
  return Launch(blas, "simulated_gemm_strided_batched", rows, columns);
}

int cublasSgemv_v2(Blas* blas, int /*op*/, int rows) {
  return Launch(blas, "simulated_sgemv", rows, 1);
}

int cublasDgemv_v2(Blas* blas, int /*op*/, int rows) {
  return Launch(blas, "simulated_dgemv", rows, 1);
}

int cublasSdot_v2(Blas* blas, int length) { return Launch(blas, "simulated_sdot", length, 1); }
int cublasDdot_v2(Blas* blas, int length) { return Launch(blas, "simulated_ddot", length, 1); }
int cublasDotEx(Blas* blas, int length) { return Launch(blas, "simulated_dot", length, 1); }

int cublasStrsmBatched(Blas* blas, int /*side*/, int /*fill*/, int /*op*/, int /*diagonal*/,
                       int rows, int columns) {
  return Launch(blas, "simulated_trsm_batched", rows, columns);
}

}  // extern "C"
}  // namespace sim
