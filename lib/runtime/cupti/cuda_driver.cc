#include "runtime/cupti/cuda_driver.h"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

#include "absl/strings/str_cat.h"
#include "runtime/os/find_function.h"
#include "runtime/os/fork_guard.h"

namespace gpuscope::runtime {
namespace {

constexpr char kDriver[] = "libcuda.so.1";

void* OpenIfLoaded(const char* soname) {
  void* const library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
  // The host's next dlerror must not report our failure.
  if (library == nullptr) dlerror();
  return library;
}

CUresult AskDriver(void* driver, const char* function, int& answer) {
  CUresult (*ask)(int*) = nullptr;
  return FindFunction(driver, function, ask) ? ask(&answer) : CUDA_ERROR_NOT_FOUND;
}

CUresult ProbeDriver() {
  const ForkGuard guard;
  void* const driver = OpenIfLoaded(kDriver);
  if (driver == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
  int devices = 0;
  const CUresult result = AskDriver(driver, "cuDeviceGetCount", devices);
  dlclose(driver);
  return result;
}

}  // namespace

absl::StatusOr<uint32_t> DriverVersion() {
  const ForkGuard guard;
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
  const ForkGuard guard;
  void* const library = OpenIfLoaded(soname.c_str());
  if (library == nullptr) return "";
  link_map* map = nullptr;
  std::string path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
  dlclose(library);
  return path;
}

}  // namespace gpuscope::runtime
