// Kernels by name. Programs register theirs before main, so nothing here starts CUDA.
#pragma once

#include <atomic>
#include <string>

namespace sim {

// Lives for good, since records point at its name. Its address is the CUfunction.
struct Function {
  std::string name;
  std::atomic<bool> loaded{false};
};

// Returns the one function of that name. FindFunction also accepts `host_stub` from then on.
Function* RegisterFunction(const std::string& name, const void* host_stub = nullptr);

// Takes a host stub or a CUfunction. Null if it is neither.
Function* FindFunction(const void* handle);

}  // namespace sim
