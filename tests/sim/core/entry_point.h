// Macros that define an exported CUDA function. The braces after one hold its body, which returns
// a CUresult or throws Failure. `signature` and `arguments` are lists in parentheses.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cupti.h>

#include <functional>

#include "core/api_call.h"

// Every argument needs a name to reach the subscriber, even where the body has no use for it.
#pragma GCC diagnostic ignored "-Wunused-parameter"

namespace sim {

// The kernel that a call's parameters name. The driver calls it `f` and the runtime `func`.
template <typename Params>
auto KernelOf(const Params* params) -> decltype(static_cast<const void*>(params->f)) {
  return params->f;
}
template <typename Params>
auto KernelOf(const Params* params) -> decltype(static_cast<const void*>(params->func)) {
  return params->func;
}
inline const void* KernelOf(const void* /*params*/) { return nullptr; }

template <typename Params, typename Body>
CUresult CallDriver(uint32_t id, const Params* params, Body body) {
  return RunCall({CUPTI_CB_DOMAIN_DRIVER_API, id, params, KernelOf(params)}, std::ref(body));
}

// For the functions that have no parameters.
inline constexpr const void* kNoParams = nullptr;

}  // namespace sim

#define SIM_UNPACK(...) __VA_ARGS__

// NOLINTBEGIN(bugprone-macro-parentheses): the parameters are names and parenthesized lists.
#define SIM_EXPORT(Result, call, id, Params, name, body, signature, arguments) \
  extern "C" Result name signature {                                           \
    const Params params{SIM_UNPACK arguments};                                 \
    return call(id, &params, [&] { return body arguments; });                  \
  }

#define SIM_DRIVER(name, signature, arguments)                                          \
  static CUresult name##_body signature;                                                \
  SIM_EXPORT(CUresult, CallDriver, CUPTI_DRIVER_TRACE_CBID_##name, name##_params, name, \
             name##_body, signature, arguments)                                         \
  static CUresult name##_body signature

// Also defines the twin for per-thread default streams; `flavour` is ptsz or ptds.
#define SIM_DRIVER_PAIR(name, flavour, signature, arguments)                                 \
  static CUresult name##_body signature;                                                     \
  SIM_EXPORT(CUresult, CallDriver, CUPTI_DRIVER_TRACE_CBID_##name, name##_params, name,      \
             name##_body, signature, arguments)                                              \
  SIM_EXPORT(CUresult, CallDriver, CUPTI_DRIVER_TRACE_CBID_##name##_##flavour,               \
             name##_##flavour##_params, name##_##flavour, name##_body, signature, arguments) \
  static CUresult name##_body signature
// NOLINTEND(bugprone-macro-parentheses)
