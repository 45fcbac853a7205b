// What surrounds every runtime and driver call: checks, a correlation id, callbacks and a record.
#pragma once

#include <cupti_callbacks.h>

#include <cstdint>
#include <functional>

namespace sim {

// Ends the current API call with an error code. It never crosses into client code.
struct Failure {
  CUresult result;
};

inline void Require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure{otherwise};
}

// The object behind a pointer argument, which must not be null.
template <typename T>
T& Deref(T* pointer) {
  Require(pointer != nullptr);
  return *pointer;
}

struct CallSite {
  CUpti_CallbackDomain domain;
  uint32_t id;
  const void* params;
  const void* kernel;  // The host stub or function handle of a launch; otherwise null.
};

// Runs `body` as that call. A driver call made from a runtime call shares its correlation id.
// Runtime errors travel as CUresult too: the two agree on every value that both have.
CUresult RunCall(const CallSite& site, const std::function<CUresult()>& body);

// The outermost call in progress on this thread; all zero if there is none.
struct Call {
  uint32_t correlation = 0;
  bool runtime = false;
  bool per_thread = false;
};

const Call& CurrentCall();

uint32_t NextCorrelation();

// The calling thread's id, in the form that the tool has asked for.
uint32_t ReportedThreadId();

}  // namespace sim
