#include "runtime/cupti/activity/switches.h"

#include "absl/strings/str_cat.h"
#include "core/cuda_api/calls.h"
#include "core/cuda_api/cupti_versions.h"

namespace gpuscope::runtime {

void ActivitySwitches::Switch(bool on) {
  if (!on) SwitchWork(false);
  // Before CUPTI 13.3, a thread that is inside a call when call records are switched off can keep
  // that call's correlation id for ever. So those releases never switch call records off. Nor do
  // they switch off synchronization records, because that would switch call records off too.
  if (on != calls_are_on_ && (on || cupti_.version >= cuda_api::kCupti13_3) &&
      Wants(base::Detail::kCalls)) {
    calls_are_on_ = on;
    SwitchCalls(on);
    if (Wants(base::Detail::kSyncs)) SwitchSyncs(on);
  }
  // Last, so that no work lacks its launch.
  if (on) SwitchWork(true);
}

void ActivitySwitches::SwitchKind(CUpti_ActivityKind kind, bool on) {
  if (!in_control_) return;
  if (!on) {
    problems_.WarnIfFailed(cupti_.disable(kind), "cuptiActivityDisable",
                           "tracing goes on between captures");
    return;
  }
  const CUptiResult result = cupti_.enable(kind);
  if (kind == CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API) {
    problems_.WarnIfFailed(result, "cuptiActivityEnable", "the driver's own kernels have no call");
  } else {
    problems_.CountIfFailed(result, absl::StrCat("cuptiActivityEnable, enabling activity kind ",
                                                 static_cast<int>(kind), ","));
  }
}

// Never CUPTI_ACTIVITY_KIND_KERNEL, which serialises kernels.
void ActivitySwitches::SwitchWork(bool on) {
  SwitchKind(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, on);
  if (Wants(base::Detail::kCopies)) {
    SwitchKind(CUPTI_ACTIVITY_KIND_MEMCPY, on);
    SwitchKind(CUPTI_ACTIVITY_KIND_MEMCPY2, on);
  }
  if (Wants(base::Detail::kMemsets)) SwitchKind(CUPTI_ACTIVITY_KIND_MEMSET, on);
  if (Wants(base::Detail::kMemory)) SwitchKind(CUPTI_ACTIVITY_KIND_MEMORY2, on);
  if (Wants(base::Detail::kOverhead)) SwitchKind(CUPTI_ACTIVITY_KIND_OVERHEAD, on);
}

void ActivitySwitches::SwitchCalls(bool on) {
  const bool has_ids = cupti_.version >= cuda_api::kCupti12_5 &&
                       cupti_.enable_runtime_call != nullptr &&
                       cupti_.enable_driver_call != nullptr;
  // With a kind on, CUPTI intercepts every call, even one that gets no record.
  if (settings_.api_calls == base::ApiCalls::kLaunches && has_ids && !ids_were_refused_) {
    const auto wanted = [](const KnownCall& call) { return !call.name.empty() && !call.left_out; };
    if (!on) {
      SwitchEach(wanted, false, "tracing goes on between captures");
      return;
    }
    ids_were_refused_ = !SwitchEach(wanted, true, "tracing all calls, at a higher cost");
    if (!ids_were_refused_) return;
  }
  // Noisy calls, such as polls, are filtered out in CUPTI where it can. The filter is lifted before
  // a kind is disabled, or polls would lose their callbacks. The decoder drops any other call that
  // the settings leave out.
  const auto noisy = [](const KnownCall& call) {
    return call.left_out && call.info.Has(cuda_api::kNoisy);
  };
  constexpr char kUnfiltered[] = "polls are traced and then discarded, at a higher cost";
  if (has_ids && !on) SwitchEach(noisy, true, kUnfiltered);
  SwitchKind(CUPTI_ACTIVITY_KIND_RUNTIME, on);
  SwitchKind(CUPTI_ACTIVITY_KIND_DRIVER, on);
  SwitchKind(CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API, on);
  // Enabling a kind resets its filter.
  if (has_ids && on) SwitchEach(noisy, false, kUnfiltered);
}

void ActivitySwitches::SwitchSyncs(bool on) {
  SwitchKind(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, on);
  // Before 12.9, CUDA_EVENT records come with SYNCHRONIZATION. In 12.9, enabling them would add
  // device timestamps to the host's CUDA events, with no way to switch those off.
  if (cupti_.version >= cuda_api::kCupti13_0) SwitchKind(CUPTI_ACTIVITY_KIND_CUDA_EVENT, on);
  if (on && in_control_ && cupti_.version >= cuda_api::kCupti12_8 &&
      cupti_.enable_all_sync_records != nullptr) {
    problems_.WarnIfFailed(cupti_.enable_all_sync_records(0), "cuptiActivityEnableAllSyncRecords",
                           "every poll costs a record");
  }
}

bool ActivitySwitches::SwitchEach(bool (*chosen)(const KnownCall&), bool on,
                                  const char* outcome_if_refused) {
  bool refused = false;
  for (const pb::CallDomain domain : {pb::CALL_RUNTIME, pb::CALL_DRIVER}) {
    const bool runtime = domain == pb::CALL_RUNTIME;
    const auto enable = runtime ? cupti_.enable_runtime_call : cupti_.enable_driver_call;
    const char* const name =
        runtime ? "cuptiActivityEnableRuntimeApi" : "cuptiActivityEnableDriverApi";
    for (uint32_t id = 0; id < calls_[domain].size() && in_control_; ++id) {
      if (!chosen(calls_[domain][id])) continue;
      refused |= problems_.WarnIfFailed(enable(id, on ? 1 : 0), name, outcome_if_refused);
    }
  }
  return !refused;
}

}  // namespace gpuscope::runtime
