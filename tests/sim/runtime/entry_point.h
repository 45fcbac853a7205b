// Macros that define an exported runtime function, like those for the driver in
// core/entry_point.h. As in CUDA, a body does its work through driver calls.
#pragma once

#include "core/entry_point.h"

namespace sim {

// The calling thread's latest error.
cudaError_t& LastError();

template <typename Params, typename Body>
cudaError_t CallRuntime(uint32_t id, const Params* params, Body body) {
  const auto error = static_cast<cudaError_t>(
      RunCall({CUPTI_CB_DOMAIN_RUNTIME_API, id, params, KernelOf(params)}, std::ref(body)));
  if (error != cudaSuccess && error != cudaErrorNotReady) LastError() = error;
  return error;
}

// For the errors that only the runtime has.
inline CUresult AsResult(cudaError_t error) { return static_cast<CUresult>(error); }

inline void Check(CUresult result) { Require(result == CUDA_SUCCESS, result); }

}  // namespace sim

// NOLINTBEGIN(bugprone-macro-parentheses): the parameters are names and parenthesized lists.
#define SIM_RUNTIME_EXPORT(name, version, body, signature, arguments)               \
  SIM_EXPORT(cudaError_t, CallRuntime, CUPTI_RUNTIME_TRACE_CBID_##name##_##version, \
             name##_##version##_params, name, body, signature, arguments)

// `version` is the suffix of the callback id.
#define SIM_RUNTIME(name, version, signature, arguments)               \
  static CUresult name##_body signature;                               \
  SIM_RUNTIME_EXPORT(name, version, name##_body, signature, arguments) \
  static CUresult name##_body signature

// Also defines the twin for per-thread default streams; `flavour` is ptsz or ptds.
#define SIM_RUNTIME_PAIR(name, version, flavour, twin_version, signature, arguments)    \
  static CUresult name##_body signature;                                                \
  SIM_RUNTIME_EXPORT(name, version, name##_body, signature, arguments)                  \
  SIM_RUNTIME_EXPORT(name##_##flavour, twin_version, name##_body, signature, arguments) \
  static CUresult name##_body signature
// NOLINTEND(bugprone-macro-parentheses)
