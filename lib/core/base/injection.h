// The variables through which CUDA and NVTX load a tool.
#pragma once

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "core/base/files.h"

namespace gpuscope::base {

inline constexpr char kCudaInjectionVariable[] = "CUDA_INJECTION64_PATH";
inline constexpr char kNvtxInjectionVariable[] = "NVTX_INJECTION64_PATH";

// Its value, unless that is this library; else empty.
inline absl::string_view OtherInjection(const char* variable) {
  const absl::string_view path = absl::NullSafeStringView(secure_getenv(variable));
  return absl::StartsWith(BaseName(path), "libgpuscope.so") ? "" : path;
}

// The same, but for "none", which keeps every tool out and is none itself.
inline absl::string_view OtherTool(const char* variable) {
  const absl::string_view path = OtherInjection(variable);
  return path == "none" ? "" : path;
}

}  // namespace gpuscope::base
