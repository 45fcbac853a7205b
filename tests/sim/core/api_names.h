// The names of all runtime and driver callback ids, taken from NVIDIA's headers.
#pragma once

#include <cupti_callbacks.h>

#include <cstdint>
#include <string>
#include <vector>

namespace sim {

struct ApiName {
  std::string full;         // cudaMemcpyAsync_ptsz_v7000, as cuptiGetCallbackName gives it.
  std::string function;     // cudaMemcpyAsync_ptsz, the symbol.
  std::string base;         // cudaMemcpyAsync
  bool per_thread = false;  // Whether a null stream means the calling thread's own.
};

// Indexed by callback id, and empty for other domains. The strings live for good.
const std::vector<ApiName>& ApiNames(CUpti_CallbackDomain domain);

// Null for an unknown id.
const ApiName* FindApi(CUpti_CallbackDomain domain, uint32_t id);

}  // namespace sim
