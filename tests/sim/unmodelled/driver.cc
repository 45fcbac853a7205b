// libcuda: every function that NVIDIA's headers name. Those in driver/ take the place of these.
// This file must be compiled alone, and cannot include cuda.h.
#include "unmodelled/unmodelled.h"

constexpr int kNotSupported = 801;

#define SIM_FUNCTION(name) \
  extern "C" __attribute__((weak)) int64_t name() { return sim::Refuse(#name, kNotSupported); }
#include "driver_functions.inc"
