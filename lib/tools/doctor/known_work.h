// The GPU work of the doctor's self-test. The probe runs this work on every device, and the doctor
// checks that the trace contains it.
#pragma once

#include <cstdint>

namespace gpuscope::known_work {

inline constexpr char kSpinKernel[] = "spin";

inline constexpr int64_t kSpinsNs[] = {1'000'000, 2'000'000, 4'000'000};

inline constexpr uint64_t kPinnedUploadBytes = 1 << 20;
inline constexpr uint64_t kPageableUploadBytes = 4 << 10;
inline constexpr uint64_t kDeviceCopyBytes = 512 << 10;
inline constexpr uint64_t kDownloadBytes = 256 << 10;
inline constexpr uint64_t kFillBytes = 128 << 10;

// An odd size, so that it cannot be confused with one of the driver's own allocations.
inline constexpr uint64_t kAllocationBytes = (6 << 20) + (3 << 12);

inline constexpr int kGraphNodes = 3;
inline constexpr int kGraphReplays = 4;

// Launched just before exit, with no sync.
inline constexpr int kLastKernels = 10;

}  // namespace gpuscope::known_work
