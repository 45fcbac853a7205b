#include "cupti/call_switches.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

#include "core/settings.h"

namespace sim {
namespace {

bool IsDriverDomain(CUpti_CallbackDomain domain) { return domain == CUPTI_CB_DOMAIN_DRIVER_API; }

bool IsApiDomain(CUpti_CallbackDomain domain) {
  return IsDriverDomain(domain) || domain == CUPTI_CB_DOMAIN_RUNTIME_API;
}

}  // namespace

// Switching off what is off already gives up a reference that is someone else's.
void CallSwitches::Slot::SetRecord(bool on) {
  if (!recorded.exchange(on) || !on) Count(on);
}

void CallSwitches::SetKind(CUpti_ActivityKind kind, bool was_on, bool on) {
  const bool is_driver = kind == CUPTI_ACTIVITY_KIND_DRIVER;
  const bool holds_driver =
      kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION || kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT;
  const std::lock_guard lock(mutex_);
  if (is_driver || kind == CUPTI_ACTIVITY_KIND_RUNTIME) {
    for (Slot& slot : slots_[is_driver]) {
      if (on || was_on || slot.recorded) slot.SetRecord(on);
    }
  }
  if (was_on == on || !(is_driver || holds_driver)) return;
  if (is_driver && !on) ++driver_pauses_;
  for (uint32_t id = 0; id < kCallbackSlots; ++id) {
    slots_[0][id].Count(on);
    if (holds_driver) slots_[1][id].Count(on);
  }
}

void CallSwitches::SetRecord(CUpti_CallbackDomain domain, uint32_t id, bool on) {
  const std::lock_guard lock(mutex_);
  slots_[IsDriverDomain(domain)][SlotOf(id)].SetRecord(on);
}

void CallSwitches::CountCallback(CUpti_CallbackDomain domain, uint32_t id, bool on) {
  const std::lock_guard lock(mutex_);
  if (IsApiDomain(domain)) slots_[IsDriverDomain(domain)][SlotOf(id)].Count(on);
}

bool CallSwitches::Intercepts(CUpti_CallbackDomain domain, uint32_t id) const {
  return !IsApiDomain(domain) || !GetSettings().counts_enabling ||
         slots_[IsDriverDomain(domain)][SlotOf(id)].references > 0;
}

bool CallSwitches::Records(CUpti_CallbackDomain domain, uint32_t id) const {
  return slots_[IsDriverDomain(domain)][SlotOf(id)].recorded && Intercepts(domain, id);
}

bool CallSwitches::RecordsLaunches() const {
  return Records(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000) &&
         Records(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
}

}  // namespace sim
