#include "sources/cuda_driver.h"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <atomic>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/host_guards.h"

namespace gpuscope::sources {
namespace {

constexpr char kDriver[] = "libcuda.so.1";

// Each side announces itself and then looks for the other. No lock, since neither may wait for
// ever.
std::atomic<int> forks_under_way{0};
std::atomic<int> calls_under_way{0};

void* OpenIfLoaded(const char* soname) {
  void* const library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
  // The host's next dlerror must not report our failure.
  if (library == nullptr) dlerror();
  return library;
}

CUresult AskDriver(void* driver, const char* function, int& answer) {
  const auto ask = reinterpret_cast<CUresult (*)(int*)>(dlsym(driver, function));
  if (ask == nullptr) {
    dlerror();
    return CUDA_ERROR_NOT_FOUND;
  }
  const bool alone = base::WaitUntil(base::kSecondNs, [] {
    ++calls_under_way;
    if (forks_under_way == 0) return true;
    --calls_under_way;
    return false;
  });
  if (!alone) ++calls_under_way;
  const CUresult result = ask(&answer);
  --calls_under_way;
  return result;
}

CUresult ProbeDriver() {
  void* const driver = OpenIfLoaded(kDriver);
  if (driver == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  int devices = 0;
  const CUresult result = AskDriver(driver, "cuDeviceGetCount", devices);
  dlclose(driver);
  return result;
}

}  // namespace

void KeepDriverCallsOutOfForks() {
  pthread_atfork(
      [] {
        ++forks_under_way;
        base::Shielded(
            [] { base::WaitUntil(base::kSecondNs, [] { return calls_under_way == 0; }); });
      },
      [] { --forks_under_way; }, [] { forks_under_way = calls_under_way = 0; });
}

absl::StatusOr<uint32_t> DriverVersion() {
  void* const driver = dlopen(kDriver, RTLD_LAZY);
  if (driver == nullptr)
    return absl::NotFoundError(absl::StrCat("no CUDA driver (", dlerror(), ")"));
  int version = 0;
  if (const CUresult result = AskDriver(driver, "cuDriverGetVersion", version);
      result != CUDA_SUCCESS) {
    return absl::NotFoundError(absl::StrCat("no CUDA driver (", LoadedLibraryPath(kDriver),
                                            " answers with error ", static_cast<int>(result), ")"));
  }
  return static_cast<uint32_t>(version);
}

bool CudaHasStarted() { return ProbeDriver() == CUDA_SUCCESS; }
bool CudaHasShutDown() { return ProbeDriver() == CUDA_ERROR_DEINITIALIZED; }

std::string LoadedLibraryPath(const std::string& soname) {
  void* const library = OpenIfLoaded(soname.c_str());
  if (library == nullptr) return "";
  link_map* map = nullptr;
  std::string path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
  dlclose(library);
  return path;
}

}  // namespace gpuscope::sources
