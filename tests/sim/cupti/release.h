// The CUPTI release being imitated.
#pragma once

#include <cupti_activity.h>

#include <cstddef>
#include <cstdint>

namespace sim {

// What cuptiGetVersion reports for each. 12.9, 13.0 and 13.5 are their Update 1, 13.2 its Update 2.
inline constexpr uint32_t kCupti12_1 = 18;
inline constexpr uint32_t kCupti12_6 = 24;
inline constexpr uint32_t kCupti12_8 = 26;
inline constexpr uint32_t kCupti12_9 = 28;
inline constexpr uint32_t kCupti13_0_0 = 130000;
inline constexpr uint32_t kCupti13_0 = 130001;
inline constexpr uint32_t kCupti13_2 = 130202;
inline constexpr uint32_t kCupti13_5 = 130501;
inline constexpr uint32_t kCuptiFuture = 990000;  // No such release: every record is longer.

// Such as "12.1". It is all that differs between the builds of the library.
extern const char kBuiltRelease[];

uint32_t Version();

// Fields have only been appended, so each layout is a prefix of the next. tests/layouts checks
// these against each release's header.
constexpr size_t RecordSizeIn(uint32_t version, CUpti_ActivityKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      if (version >= kCupti13_5) return 248;
      if (version >= kCupti13_2) return 224;
      return version >= kCupti13_0_0 ? 216 : 208;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      if (version >= kCupti13_5) return 112;
      return version >= kCupti12_8 ? 96 : 88;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return version >= kCupti13_5 ? 112 : 96;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return version >= kCupti13_5 ? 104 : 88;
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API:
      return 40;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return version >= kCupti12_8 ? 56 : 40;
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
      if (version >= kCupti13_5) return 80;
      return version >= kCupti12_8 ? 56 : 24;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return version >= kCupti12_6 ? 128 : 120;
    case CUPTI_ACTIVITY_KIND_MEMORY_POOL:
      return version >= kCupti13_0_0 ? 80 : 72;
    case CUPTI_ACTIVITY_KIND_DEVICE:
      if (version >= kCupti13_2) return 192;
      return version >= kCupti12_6 ? 184 : 176;
    case CUPTI_ACTIVITY_KIND_CONTEXT:
      if (version >= kCupti13_2) return 40;
      return version >= kCupti12_6 ? 32 : 16;
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return version >= kCupti12_6 ? 56 : 48;
    case CUPTI_ACTIVITY_KIND_STREAM:
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
      return 24;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return version >= kCupti12_6 ? 56 : 40;
    default:
      return 0;
  }
}

// In the imitated release; 0 for a kind that the simulator does not produce.
size_t RecordSize(CUpti_ActivityKind kind);

// That function of the NVIDIA library that the settings name, or null if they name none.
void* RealEntryPoint(const char* name);

}  // namespace sim
