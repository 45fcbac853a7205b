#include "cupti/release.h"

#include <dlfcn.h>

#include <string>
#include <utility>

#include "core/settings.h"

namespace sim {

uint32_t Version() {
  static const uint32_t version = [] {
    constexpr std::pair<const char*, uint32_t> kReleases[] = {
        {"12.1", kCupti12_1}, {"12.6", kCupti12_6},     {"12.8", kCupti12_8},
        {"12.9", kCupti12_9}, {"13.0", kCupti13_0},     {"13.2", kCupti13_2},
        {"13.5", kCupti13_5}, {"13.0.0", kCupti13_0_0}, {"future", kCuptiFuture}};
    const std::string& chosen = GetSettings().cupti_release;
    for (const auto& [name, number] : kReleases) {
      if (chosen.empty() ? std::string(kBuiltRelease) == name : chosen == name) return number;
    }
    Abort("GPUSCOPE_SIM_CUPTI must be one of 12.1 12.6 12.8 12.9 13.0.0 13.0 13.2 13.5 future");
  }();
  return version;
}

size_t RecordSize(CUpti_ActivityKind kind) {
  constexpr size_t kFutureGrowthBytes = 24;
  const size_t size_bytes = RecordSizeIn(Version(), kind);
  return size_bytes != 0 && Version() == kCuptiFuture ? size_bytes + kFutureGrowthBytes
                                                      : size_bytes;
}

void* RealEntryPoint(const char* name) {
  const std::string& path = GetSettings().real_cupti_path;
  if (path.empty()) return nullptr;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, name) : nullptr;
  if (entry == nullptr) Abort(std::string("GPUSCOPE_SIM_REAL_CUPTI: ") + dlerror());
  return entry;
}

}  // namespace sim
