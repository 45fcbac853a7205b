// Functions that exist so that programs load, and that fail, saying why, when they are called.
// They leave their arguments undeclared, as the x86-64 ABI allows.
#pragma once

#include <cstdint>
#include <cstdio>

namespace sim {

// Returns `result`, which should be the library's code for "not supported".
inline int64_t Refuse(const char* function, int64_t result) {
  std::fprintf(stderr, "simulated GPU: %s is not supported\n", function);
  return result;
}

// Also sets the thread's last error.
int64_t RefuseRuntimeCall(const char* function);

}  // namespace sim

#define SIM_UNMODELLED(name, result) \
  extern "C" int64_t name() { return sim::Refuse(#name, result); }
