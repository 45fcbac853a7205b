// The environment variables through which CUDA and NVTX load a tool.
#pragma once

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "core/base/files.h"

namespace gpuscope::base {

inline constexpr char kCudaInjectionVariable[] = "CUDA_INJECTION64_PATH";
inline constexpr char kNvtxInjectionVariable[] = "NVTX_INJECTION64_PATH";

// The value of `variable`; empty if it is unset or names this library.
inline absl::string_view OtherInjectionPath(const char* variable) {
  const absl::string_view path = absl::NullSafeStringView(secure_getenv(variable));
  return absl::StartsWith(BaseName(path), "libgpuscope.so") ? "" : path;
}

// Like OtherInjectionPath, but also empty for the value "none", which keeps every tool out.
inline absl::string_view OtherToolPath(const char* variable) {
  const absl::string_view path = OtherInjectionPath(variable);
  return path == "none" ? "" : path;
}

}  // namespace gpuscope::base
