#include "tools/doctor/probe/runtime.h"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "tools/doctor/probe/client.h"
#include "tools/doctor/probe/facts.h"

namespace gpuscope::probe {
namespace {

void* LoadRuntimeLaunch() {
  const std::string module = PathBesideProbe("runtime_launch.so");
  if (access(module.c_str(), F_OK) != 0) ExitWithError("this gpuscope was built without nvcc");
  void* library = dlopen(module.c_str(), RTLD_NOW);
  if (library == nullptr) {
    // The runtime may be off the loader's path, and beside CUPTI.
    const std::filesystem::path folder = std::filesystem::path(CuptiPath()).parent_path();
    dlopen((folder / absl::StrCat("libcudart.so.", CUDA_VERSION / 1000)).c_str(), RTLD_NOW);
    library = dlopen(module.c_str(), RTLD_NOW);
  }
  if (library == nullptr) ExitWithError(absl::StrCat("no CUDA runtime: ", dlerror()));
  return library;
}

// Searches runtime_launch.so, and the CUDA runtime that it links.
void* FindInRuntime(const char* symbol) {
  static void* const library = LoadRuntimeLaunch();
  void* const address = dlsym(library, symbol);
  if (address == nullptr) ExitWithError(absl::StrCat("the runtime lacks ", symbol));
  return address;
}

}  // namespace

void LaunchThroughRuntime() {
  const auto launch = reinterpret_cast<const char* (*)()>(FindInRuntime("LaunchWithChevrons"));
  if (const char* error = launch()) ExitWithError(absl::StrCat("the launch gave ", error));
}

void CallRuntime(const char* function) {
  const int error = reinterpret_cast<int (*)()>(FindInRuntime(function))();
  if (error != 0) ExitWithError(absl::StrCat(function, " gave error ", error));
}

}  // namespace gpuscope::probe
