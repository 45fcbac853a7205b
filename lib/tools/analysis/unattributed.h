// Accounts for the GPU work that no scope or range is charged for, and for the work whose owner is
// less than certain.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/model/scope_work.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

enum class UnattributedReason : uint8_t {
  kNoLaunch,
  kOutsideScopes,
  kThreadWithoutScopes,
  kRangeOfOtherThread,
  kEndedOutOfOrder,
  kEndedOnOtherThread,
  kNeverEnded,
  kUnknownBackwardCaller,
};
inline constexpr size_t kUnattributedReasons =
    static_cast<size_t>(UnattributedReason::kUnknownBackwardCaller) + 1;

struct AttributionSummary {
  model::GpuWork Unattributed() const;

  model::GpuWork all;
  // No operation has two reasons. One whose own scope is in doubt counts here even if it is charged
  // to a scope around that.
  std::array<model::GpuWork, kUnattributedReasons> by_reason;
  model::GpuWork crossed;       // charged to each of several scopes that cross
  model::GpuWork for_backward;  // launched by an autograd thread, and charged to its caller
  model::GpuWork for_range;     // launched by a thread with no scopes, and charged to a range
};

// Adds the trace to `summary`. Also adds the work of `for_range` to its ranges in `work`.
void AccountForWork(const model::Trace& trace, model::ScopeWork& work, AttributionSummary& summary);

}  // namespace gpuscope::analysis
