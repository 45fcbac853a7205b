// libcudart: every function that NVIDIA's headers name. Those in runtime/ take the place of these.
// This file must be compiled alone, and cannot include cuda_runtime_api.h.
#include "unmodelled/unmodelled.h"

#define SIM_FUNCTION(name) \
  extern "C" __attribute__((weak)) int64_t name() { return sim::RefuseRuntimeCall(#name); }
#include "runtime_functions.inc"
