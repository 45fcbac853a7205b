#include "cupti/faults.h"

#include <algorithm>
#include <cstring>

#include "core/settings.h"
#include "cupti/release.h"

namespace sim {
namespace {

bool IsNamed(const CUpti_ActivityKernel10& kernel, const char* name) {
  return kernel.name != nullptr && std::strcmp(kernel.name, name) == 0;
}

}  // namespace

void KernelFaults::Apply(CUpti_ActivityKernel10& kernel, bool traces_calls) {
  if (IsNamed(kernel, "sim_untimed")) kernel.start = kernel.end = 0;
  if (IsNamed(kernel, "sim_backwards")) kernel.end = kernel.start - 1;
  if (IsNamed(kernel, "sim_uncorrelated") || (GetSettings().ids_need_calls && !traces_calls)) {
    kernel.correlationId = 0;
  }
  if (IsNamed(kernel, "sim_nameless")) kernel.name = nullptr;
  if (GetSettings().stale_graph_ids && was_paused_ && kernel.graphId != 0 &&
      Version() < kCupti13_2) {
    kernel.correlationId = GetSettings().first_correlation;
  }
  if (GetSettings().finalize_spoils_names && kernel.name != nullptr) {
    const std::lock_guard lock(mutex_);
    const std::string name(kernel.name);
    kernel.name = lent_names_.try_emplace(name, name).first->second.c_str();
  }
}

void KernelFaults::SpoilNames() {
  const std::lock_guard lock(mutex_);
  for (auto& [name, lent] : lent_names_) std::fill(lent.begin(), lent.end(), '?');
}

bool Fails(const char* function) {
  static std::atomic<uint64_t> calls{0};
  return !GetSettings().failing_call.empty() && GetSettings().failing_call == function &&
         ++calls > GetSettings().failing_after_calls;
}

bool IsLaunchedByDriver(const CUpti_ActivityKernel10& kernel) {
  return IsNamed(kernel, "sim_internal");
}

bool IsLeftUnreadable(const void* record) {
  return static_cast<const CUpti_Activity*>(record)->kind ==
             CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
         IsNamed(*static_cast<const CUpti_ActivityKernel10*>(record), "sim_unreadable");
}

}  // namespace sim
