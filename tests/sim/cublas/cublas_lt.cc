// libcublasLt: the matrix product that PyTorch uses for a layer with a bias.
#include <cuda.h>

#include <cstddef>
#include <cstdint>

#include "cublas/product.h"

namespace sim {
namespace {

// Serves as a layout, an operation and a preference. Only a layout's shape has any effect.
struct LtDescriptor {
  int64_t rows = 0;
  int64_t columns = 0;
};

// cublasLtMatmulHeuristicResult_t
struct LtHeuristic {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

int CreateDescriptor(LtDescriptor** descriptor, LtDescriptor contents = {}) {
  if (descriptor == nullptr) return kBlasInvalidValue;
  *descriptor = new LtDescriptor(contents);
  return kBlasSuccess;
}

int DestroyDescriptor(const LtDescriptor* descriptor) {
  delete descriptor;
  return kBlasSuccess;
}

int AcceptAttribute(const LtDescriptor* descriptor) {
  return descriptor != nullptr ? kBlasSuccess : kBlasInvalidValue;
}

}  // namespace

extern "C" {

size_t cublasLtGetVersion() { return 130'100; }

int cublasLtMatmulDescCreate(LtDescriptor** operation) { return CreateDescriptor(operation); }
int cublasLtMatmulDescSetAttribute(LtDescriptor* operation) { return AcceptAttribute(operation); }
int cublasLtMatmulDescDestroy(LtDescriptor* operation) { return DestroyDescriptor(operation); }

int cublasLtMatmulPreferenceCreate(LtDescriptor** wishes) { return CreateDescriptor(wishes); }
int cublasLtMatmulPreferenceSetAttribute(LtDescriptor* wishes) { return AcceptAttribute(wishes); }
int cublasLtMatmulPreferenceDestroy(LtDescriptor* wishes) { return DestroyDescriptor(wishes); }

int cublasLtMatrixLayoutCreate(LtDescriptor** layout, int /*type*/, int64_t rows, int64_t columns) {
  return CreateDescriptor(layout, {rows, columns});
}
int cublasLtMatrixLayoutSetAttribute(LtDescriptor* layout) { return AcceptAttribute(layout); }
int cublasLtMatrixLayoutDestroy(LtDescriptor* layout) { return DestroyDescriptor(layout); }

// There is one algorithm, which needs no workspace.
int cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*operation*/, void* /*a_layout*/,
                                   void* /*b_layout*/, void* /*c_layout*/, void* /*d_layout*/,
                                   void* /*wishes*/, int wanted, LtHeuristic* results, int* count) {
  if (wanted < 1 || results == nullptr || count == nullptr) return kBlasInvalidValue;
  results[0] = {};
  *count = 1;
  return kBlasSuccess;
}

int cublasLtMatmul(void* /*handle*/, void* /*operation*/, void* /*alpha*/, void* /*a*/,
                   void* /*a_layout*/, void* /*b*/, void* /*b_layout*/, void* /*beta*/, void* /*c*/,
                   void* /*c_layout*/, void* /*d*/, const LtDescriptor* d_layout,
                   void* /*algorithm*/, void* /*workspace*/, size_t /*workspace_bytes*/,
                   CUstream stream) {
  if (d_layout == nullptr) return kBlasInvalidValue;
  return LaunchProduct("simulated_lt_matmul", d_layout->rows, d_layout->columns, stream);
}

}  // extern "C"
}  // namespace sim
