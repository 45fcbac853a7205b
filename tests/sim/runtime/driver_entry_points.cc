// libcudart: the driver's functions by name, for programs that do not link the driver.
#include <dlfcn.h>

#include <string>

#include "runtime/entry_point.h"

namespace sim {
namespace {

// Gives the newest form of a function, such as cuMemAlloc_v2 for cuMemAlloc.
void* FindDriverFunction(const std::string& name, unsigned cuda_version, bool per_thread) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  // These two gained a parameter in CUDA 13, and a program written for 12 does not pass it.
  const bool first_form =
      cuda_version < 13'000 && (name == "cuCtxSynchronize" || name == "cuCtxGetDevice");
  for (const std::string form : {"_v4", "_v3", "_v2", ""}) {
    if (first_form && !form.empty()) continue;
    for (const std::string flavour : {"_ptsz", "_ptds", ""}) {
      if (!per_thread && !flavour.empty()) continue;
      if (void* function = dlsym(driver, (name + form).append(flavour).c_str())) return function;
    }
  }
  return nullptr;
}

}  // namespace

SIM_RUNTIME_PAIR(cudaGetDriverEntryPointByVersion, v12050, ptsz, v12050,
                 (const char* name, void** function, unsigned cuda_version,
                  unsigned long long flags, cudaDriverEntryPointQueryResult* status),
                 (name, function, cuda_version, flags, status)) {
  Require(name != nullptr);
  const bool per_thread = flags == cudaEnableDefault ? CurrentCall().per_thread
                                                     : flags == cudaEnablePerThreadDefaultStream;
  Deref(function) = FindDriverFunction(name, cuda_version, per_thread);
  if (status != nullptr) {
    *status =
        *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  }
  return CUDA_SUCCESS;
}

}  // namespace sim
