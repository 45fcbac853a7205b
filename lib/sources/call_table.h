// The API calls that the loaded CUPTI knows, by id.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "base/api_names.h"
#include "base/call_roles.h"
#include "base/settings.h"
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

inline bool IsRecorded(absl::string_view plain_name, base::ApiCalls wanted) {
  if (wanted == base::ApiCalls::kAll) return true;
  if (wanted == base::ApiCalls::kNone || base::IsNoisyCall(plain_name)) return false;
  // A record of a stream's wait counts only with its call.
  return wanted == base::ApiCalls::kDefault ||
         base::RoleOfCall(plain_name) != base::CallRole::kOther ||
         absl::EndsWith(plain_name, "StreamWaitEvent");
}

inline CallTable ReadCallTable(const CuptiLibrary& cupti, base::ApiCalls wanted) {
  constexpr uint32_t kIdsToTry = 2048;  // CUDA 13.0 uses about 800
  CallTable table;
  for (const pb::CallDomain domain : {pb::CALL_RUNTIME, pb::CALL_DRIVER}) {
    for (uint32_t id = 1; id < kIdsToTry; ++id) {
      const char* name = nullptr;
      if (cupti.get_callback_name(CallbackDomain(domain), id, &name) != CUPTI_SUCCESS) continue;
      const absl::string_view plain = base::PlainCallName(absl::NullSafeStringView(name));
      table[domain].resize(id);
      table[domain].push_back({std::string(plain), !IsRecorded(plain, wanted)});
    }
  }
  return table;
}

}  // namespace gpuscope::sources
