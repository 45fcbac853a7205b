// libcudnn: batch norm, and the graph API, through which PyTorch runs convolutions and attention
// in 16 bits. Each needs no workspace and runs as one kernel. The numbers are those of
// cudnn_graph.h, which not every toolkit has.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "core/functions.h"

namespace sim {
namespace {

constexpr int kVersion[] = {9, 19, 0};

enum Status {
  kSuccess = 0,
  kNotInitialized = 1001,
  kBadParameter = 2000,
  kNotSupported = 3000,
  kExecutionFailed = 5000,
};

enum Attribute {
  kHeuristicResults = 202,
  kConfigEngine = 300,
  kConfigKnobs = 302,
  kConfigWorkspaceBytes = 303,
  kConfigSharedBytes = 304,
  kPlanConfig = 401,
  kPlanWorkspaceBytes = 402,
  kGraphEngineCount = 802,
  kEngineIndex = 1301,
  kEngineKnobs = 1302,
  kEngineNumericalNotes = 1303,
  kEngineBehaviorNotes = 1305,
};

constexpr int kInt64Type = 3;
constexpr int kDescriptorType = 15;
constexpr int kConvolutionDescriptor = 1;

struct Dnn {
  CUstream stream = nullptr;
};

// The flag passes from a descriptor to those that are made from it, and so reaches the plan.
struct Descriptor {
  bool convolves = false;
};

void WriteNumber(void* values, int type, int value) {
  if (type == kInt64Type) {
    *static_cast<int64_t*>(values) = value;
  } else {
    *static_cast<int32_t*>(values) = value;
  }
}

Status Launch(const Dnn* dnn, const char* name) {
  if (dnn == nullptr) return kBadParameter;
  const CUresult result = cuLaunchKernel(reinterpret_cast<CUfunction>(RegisterFunction(name)), 132,
                                         1, 1, 256, 1, 1, 0, dnn->stream, nullptr, nullptr);
  return result == CUDA_SUCCESS ? kSuccess : kExecutionFailed;
}

Status NeedNoBytes(size_t* bytes) {
  if (bytes == nullptr) return kBadParameter;
  *bytes = 0;
  return kSuccess;
}

}  // namespace

extern "C" {

size_t cudnnGetVersion() { return kVersion[0] * 10'000 + kVersion[1] * 100 + kVersion[2]; }
size_t cudnnGetCudartVersion() { return CUDART_VERSION; }

Status cudnnGetProperty(int part, int* value) {
  if (part < 0 || part > 2 || value == nullptr) return kBadParameter;
  *value = kVersion[part];
  return kSuccess;
}

const char* cudnnGetErrorString(Status status) {
  switch (status) {
    case kSuccess:
      return "CUDNN_STATUS_SUCCESS";
    case kNotInitialized:
      return "CUDNN_STATUS_NOT_INITIALIZED";
    case kBadParameter:
      return "CUDNN_STATUS_BAD_PARAM";
    case kNotSupported:
      return "CUDNN_STATUS_NOT_SUPPORTED";
    default:
      return "CUDNN_STATUS_EXECUTION_FAILED";
  }
}

void cudnnGetLastErrorString(char* text, size_t size_bytes) {
  if (text != nullptr && size_bytes > 0) text[0] = '\0';
}

Status cudnnCreate(Dnn** dnn) {
  if (dnn == nullptr) return kBadParameter;
  if (cudaFree(nullptr) != cudaSuccess) return kNotInitialized;  // Makes a context current.
  *dnn = new Dnn;
  return kSuccess;
}

Status cudnnDestroy(Dnn* dnn) {
  delete dnn;
  return kSuccess;
}

Status cudnnSetStream(Dnn* dnn, CUstream stream) {
  if (dnn == nullptr) return kBadParameter;
  dnn->stream = stream;
  return kSuccess;
}

Status cudnnGetStream(const Dnn* dnn, CUstream* stream) {
  if (dnn == nullptr || stream == nullptr) return kBadParameter;
  *stream = dnn->stream;
  return kSuccess;
}

Status cudnnBackendCreateDescriptor(int kind, Descriptor** descriptor) {
  if (descriptor == nullptr) return kBadParameter;
  *descriptor = new Descriptor{kind == kConvolutionDescriptor};
  return kSuccess;
}

Status cudnnBackendDestroyDescriptor(Descriptor* descriptor) {
  delete descriptor;
  return kSuccess;
}

Status cudnnBackendFinalize(const Descriptor* descriptor) {
  return descriptor != nullptr ? kSuccess : kBadParameter;
}

Status cudnnBackendSetAttribute(Descriptor* descriptor, int /*attribute*/, int type, int64_t count,
                                const void* values) {
  if (descriptor == nullptr || (count > 0 && values == nullptr)) return kBadParameter;
  for (int64_t i = 0; type == kDescriptorType && i < count; ++i) {
    const Descriptor* part = static_cast<Descriptor* const*>(values)[i];
    if (part != nullptr && part->convolves) descriptor->convolves = true;
  }
  return kSuccess;
}

Status cudnnBackendGetAttribute(const Descriptor* descriptor, int attribute, int type,
                                int64_t wanted, int64_t* count, void* values) {
  if (descriptor == nullptr) return kBadParameter;
  const bool writes = wanted > 0 && values != nullptr;
  int64_t found = 1;
  switch (attribute) {
    case kHeuristicResults:
    case kConfigEngine:
    case kPlanConfig:
      if (writes) **static_cast<Descriptor**>(values) = *descriptor;
      break;
    case kConfigWorkspaceBytes:
    case kConfigSharedBytes:
    case kPlanWorkspaceBytes:
    case kEngineIndex:
    case kGraphEngineCount:
      if (writes) WriteNumber(values, type, attribute == kGraphEngineCount ? 1 : 0);
      break;
    case kConfigKnobs:
    case kEngineKnobs:
    case kEngineNumericalNotes:
    case kEngineBehaviorNotes:
      found = 0;
      break;
    default:
      return kNotSupported;
  }
  if (count != nullptr) *count = found;
  return kSuccess;
}

Status cudnnBackendExecute(const Dnn* dnn, const Descriptor* plan) {
  if (plan == nullptr) return kBadParameter;
  return Launch(dnn, plan->convolves ? "simulated_cudnn_convolution" : "simulated_cudnn_graph");
}

Status cudnnCreateTensorDescriptor(Descriptor** tensor) {
  return cudnnBackendCreateDescriptor(0, tensor);
}
Status cudnnSetTensorNdDescriptor(Descriptor* tensor) { return cudnnBackendFinalize(tensor); }
Status cudnnDestroyTensorDescriptor(Descriptor* tensor) {
  return cudnnBackendDestroyDescriptor(tensor);
}

Status cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    Dnn* /*dnn*/, int /*mode*/, int /*operations*/, void* /*x*/, void* /*z*/, void* /*y*/,
    void* /*scale*/, void* /*activation*/, size_t* bytes) {
  return NeedNoBytes(bytes);
}

Status cudnnGetBatchNormalizationBackwardExWorkspaceSize(Dnn* /*dnn*/, int /*mode*/,
                                                         int /*operations*/, void* /*x*/,
                                                         void* /*y*/, void* /*dy*/, void* /*dz*/,
                                                         void* /*dx*/, void* /*scale*/,
                                                         void* /*activation*/, size_t* bytes) {
  return NeedNoBytes(bytes);
}

Status cudnnGetBatchNormalizationTrainingExReserveSpaceSize(Dnn* /*dnn*/, int /*mode*/,
                                                            int /*operations*/,
                                                            void* /*activation*/, void* /*x*/,
                                                            size_t* bytes) {
  return NeedNoBytes(bytes);
}

Status cudnnBatchNormalizationForwardInference(const Dnn* dnn) {
  return Launch(dnn, "simulated_cudnn_batch_norm");
}
Status cudnnBatchNormalizationForwardTrainingEx(const Dnn* dnn) {
  return Launch(dnn, "simulated_cudnn_batch_norm");
}
Status cudnnBatchNormalizationBackwardEx(const Dnn* dnn) {
  return Launch(dnn, "simulated_cudnn_batch_norm_backward");
}

}  // extern "C"
}  // namespace sim
