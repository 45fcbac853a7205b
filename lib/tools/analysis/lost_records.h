// Tells whether a trace lost records, so that an analysis does not mistake a loss for a fault.
#pragma once

#include <initializer_list>
#include <string>

#include "absl/algorithm/container.h"
#include "core/base/loss.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

inline bool LostAny(const model::Trace& trace, std::initializer_list<base::Loss> losses) {
  return absl::c_any_of(losses, [&](base::Loss loss) {
    return trace.losses.contains(std::string(base::LossName(loss)));
  });
}

// Whether any call, operation or allocation may be missing from the middle of the trace.
inline bool LostCudaRecords(const model::Trace& trace) {
  using base::Loss;
  return LostAny(trace, {Loss::kCuptiDropped, Loss::kCuptiOverBudget, Loss::kCuptiBufferUnreadable,
                         Loss::kCuptiBufferWithheld, Loss::kCuptiFlushedEarly, Loss::kCuptiFailed,
                         Loss::kInvalidTimestamps, Loss::kHeldAtCrash, Loss::kDiskWriteFailed,
                         Loss::kDiskQuota, Loss::kOutputDeleted, Loss::kDamagedChunk});
}

// Whether any record of the host's threads may be missing: scopes, tracked blocks or VMM calls.
inline bool LostHostRecords(const model::Trace& trace) {
  using base::Loss;
  return LostAny(trace, {Loss::kHostBufferFull, Loss::kDiskWriteFailed, Loss::kDiskQuota,
                         Loss::kOutputDeleted, Loss::kDamagedChunk});
}

}  // namespace gpuscope::analysis
