// What cuBLAS and cuBLASLt share. NVIDIA's headers are not needed to build either: enumerations
// are passed as int, and the arguments after the last one that matters are left undeclared, as the
// x86-64 ABI allows.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <cstdint>

#include "core/functions.h"

namespace sim {

inline constexpr int kBlasSuccess = 0;
inline constexpr int kBlasNotInitialized = 1;
inline constexpr int kBlasInvalidValue = 7;
inline constexpr int kBlasExecutionFailed = 13;
inline constexpr int kBlasNotSupported = 15;

// A product is one kernel, launched through the driver, with a block for each tile of the result.
inline int LaunchProduct(const char* name, int64_t rows, int64_t columns, CUstream stream) {
  if (rows <= 0 || columns <= 0) return kBlasSuccess;
  const auto tiles = [](int64_t length) {
    constexpr int64_t kTile = 64;
    return static_cast<unsigned>(std::min<int64_t>((length + kTile - 1) / kTile, 65'535));
  };
  const CUresult result =
      cuLaunchKernel(reinterpret_cast<CUfunction>(RegisterFunction(name)), tiles(rows),
                     tiles(columns), 1, 256, 1, 1, 0, stream, nullptr, nullptr);
  return result == CUDA_SUCCESS ? kBlasSuccess : kBlasExecutionFailed;
}

}  // namespace sim
