#include "runtime/cupti/cuda_driver.h"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

#include "absl/strings/str_cat.h"
#include "runtime/os/find_function.h"

namespace gpuscope::runtime {
namespace {

constexpr char kDriver[] = "libcuda.so.1";

void* OpenIfLoaded(const char* soname) {
  void* const library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
  // The host's next dlerror must not report our failure.
  if (library == nullptr) dlerror();
  return library;
}

}  // namespace

// The handle is never closed, so that the functions stay valid.
CudaDriver CudaDriver::Find() {
  CudaDriver driver;
  void* const library = OpenIfLoaded(kDriver);
  FindFunction(library, "cuDriverGetVersion", driver.get_version_);
  FindFunction(library, "cuDeviceGetCount", driver.get_device_count_);
  return driver;
}

int CudaDriver::CountDevices() const {
  int devices = 0;
  return get_device_count_ == nullptr ? CUDA_ERROR_NOT_INITIALIZED : get_device_count_(&devices);
}

bool CudaDriver::HasStarted() const { return CountDevices() == CUDA_SUCCESS; }
bool CudaDriver::HasShutDown() const { return CountDevices() == CUDA_ERROR_DEINITIALIZED; }

absl::StatusOr<uint32_t> CudaDriver::Version() const {
  int version = 0;
  const int result = get_version_ == nullptr ? CUDA_ERROR_NOT_FOUND : get_version_(&version);
  if (result != CUDA_SUCCESS) return absl::NotFoundError(absl::StrCat("error ", result));
  return static_cast<uint32_t>(version);
}

absl::StatusOr<uint32_t> DriverVersion() {
  if (dlopen(kDriver, RTLD_LAZY) == nullptr) {
    return absl::NotFoundError(absl::StrCat("no CUDA driver (", dlerror(), ")"));
  }
  absl::StatusOr<uint32_t> version = CudaDriver::Find().Version();
  if (version.ok()) return version;
  return absl::NotFoundError(absl::StrCat("no CUDA driver (", LoadedLibraryPath(kDriver),
                                          " answers with ", version.status().message(), ")"));
}

std::string LoadedLibraryPath(const std::string& soname) {
  void* const library = OpenIfLoaded(soname.c_str());
  if (library == nullptr) return "";
  link_map* map = nullptr;
  std::string path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
  dlclose(library);
  return path;
}

}  // namespace gpuscope::runtime
