// The API calls that the loaded CUPTI knows, by id.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/api_names.h"
#include "sources/cupti_library.h"
#include "trace.pb.h"

namespace gpuscope::sources {

struct KnownCall {
  std::string name;  // empty for an id that CUPTI does not name
  bool left_out = false;
};

// Indexed by pb::CallDomain, then by id: the ids of the two domains overlap.
using CallTable = std::array<std::vector<KnownCall>, 2>;

inline CUpti_CallbackDomain CallbackDomain(pb::CallDomain domain) {
  return domain == pb::CALL_RUNTIME ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
}

inline CallTable ReadCallTable(const CuptiLibrary& cupti, bool all_calls) {
  constexpr uint32_t kIdsToTry = 2048;  // CUDA 13.0 uses about 800
  CallTable table;
  for (const pb::CallDomain domain : {pb::CALL_RUNTIME, pb::CALL_DRIVER}) {
    for (uint32_t id = 1; id < kIdsToTry; ++id) {
      const char* name = nullptr;
      if (cupti.get_callback_name(CallbackDomain(domain), id, &name) != CUPTI_SUCCESS) continue;
      const absl::string_view plain = base::PlainCallName(absl::NullSafeStringView(name));
      table[domain].resize(id);
      table[domain].push_back({std::string(plain), !all_calls && base::IsNoisyCall(plain)});
    }
  }
  return table;
}

}  // namespace gpuscope::sources
