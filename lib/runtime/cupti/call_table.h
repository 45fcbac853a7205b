// The API calls that the loaded CUPTI knows, by id.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/settings.h"
#include "core/cuda_api/calls.h"
#include "runtime/cupti/library.h"
#include "runtime/cupti/problems.h"
#include "trace.pb.h"

namespace gpuscope::runtime {

struct KnownCall {
  std::string name;  // empty for an id that CUPTI does not name
  cuda_api::CallInfo info;
  bool left_out = false;
};

// Indexed by pb::CallDomain, then by id: the ids of the two domains overlap.
using CallTable = std::array<std::vector<KnownCall>, 2>;

inline CUpti_CallbackDomain CallbackDomain(pb::CallDomain domain) {
  return domain == pb::CALL_RUNTIME ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
}

inline bool IsRecorded(cuda_api::CallInfo call, base::ApiCalls wanted) {
  if (wanted == base::ApiCalls::kAll) return true;
  if (wanted == base::ApiCalls::kNone || call.Has(cuda_api::kNoisy)) return false;
  // Calls that link streams are kept, since the record of a stream's wait is of use only with its
  // call. Loads of code are rare, and explain some of the longest stalls.
  return wanted == base::ApiCalls::kDefault || call.role != cuda_api::CallRole::kOther ||
         call.Has(cuda_api::kLinksStreams) || call.Has(cuda_api::kLoadsCode);
}

inline absl::StatusOr<CallTable> ReadCallTable(const CuptiLibrary& cupti, base::ApiCalls wanted,
                                               CuptiProblems& problems) {
  constexpr uint32_t kIdsToTry = 2048;  // CUDA 13.0 uses about 800
  CallTable table;
  CUptiResult failure = CUPTI_SUCCESS;
  for (const pb::CallDomain domain : {pb::CALL_RUNTIME, pb::CALL_DRIVER}) {
    for (uint32_t id = 1; id < kIdsToTry; ++id) {
      const char* name = nullptr;
      if (const CUptiResult result = cupti.get_callback_name(CallbackDomain(domain), id, &name);
          result != CUPTI_SUCCESS) {
        if (result != CUPTI_ERROR_INVALID_PARAMETER) failure = result;  // that is an unused id
        continue;
      }
      const absl::string_view plain = cuda_api::PlainCallName(absl::NullSafeStringView(name));
      table[domain].resize(id);
      const cuda_api::CallInfo info = cuda_api::ClassifyCall(plain);
      table[domain].push_back({std::string(plain), info, !IsRecorded(info, wanted)});
    }
  }
  // Without the names, launches and cudaProfilerStart would be missed.
  if (failure != CUPTI_SUCCESS && (table[0].empty() || table[1].empty())) {
    return problems.Require(failure, "cuptiGetCallbackName");
  }
  problems.WarnIfFailed(failure, "cuptiGetCallbackName", "some calls may be missing or unnamed");
  return table;
}

}  // namespace gpuscope::runtime
