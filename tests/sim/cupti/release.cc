#include "cupti/release.h"

#include <string>
#include <utility>

#include "core/settings.h"

namespace sim {

uint32_t Version() {
  static const uint32_t version = [] {
    constexpr std::pair<const char*, uint32_t> kReleases[] = {
        {"12.1", kCupti12_1}, {"12.6", kCupti12_6}, {"12.8", kCupti12_8},
        {"12.9", kCupti12_9}, {"13.0", kCupti13_0}, {"13.2", kCupti13_2}};
    const std::string& chosen = GetSettings().cupti_release;
    for (const auto& [name, number] : kReleases) {
      if (chosen.empty() ? std::string(kBuiltRelease) == name : chosen == name) return number;
    }
    Abort("GPUSCOPE_SIM_CUPTI must be one of 12.1 12.6 12.8 12.9 13.0 13.2");
  }();
  return version;
}

// Fields have only been appended, so each layout is a prefix of the next.
size_t RecordSize(CUpti_ActivityKind kind) {
  const uint32_t version = Version();
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      if (version >= kCupti13_2) return 224;
      return version >= kCupti13_0 ? 216 : 208;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return version >= kCupti12_8 ? 96 : 88;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return 96;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return 88;
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME:
      return 40;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return version >= kCupti12_8 ? 56 : 40;
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
      return version >= kCupti12_8 ? 56 : 24;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return version >= kCupti12_6 ? 128 : 120;
    case CUPTI_ACTIVITY_KIND_MEMORY_POOL:
      return version >= kCupti13_0 ? 80 : 72;
    case CUPTI_ACTIVITY_KIND_DEVICE:
      if (version >= kCupti13_2) return 192;
      return version >= kCupti12_6 ? 184 : 176;
    case CUPTI_ACTIVITY_KIND_CONTEXT:
      if (version >= kCupti13_2) return 40;
      return version >= kCupti12_6 ? 32 : 16;
    case CUPTI_ACTIVITY_KIND_STREAM:
      return 24;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return version >= kCupti12_6 ? 56 : 40;
    default:
      return 0;
  }
}

}  // namespace sim
