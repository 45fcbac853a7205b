// The reasons for which a trace can lack data, and counters of such losses.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuscope::base {

enum class Loss {
  kHostBufferFull,
  kScopeEndLost,
  kOpenScopeLimit,
  kEarlierScopesMissing,
  kTextTruncated,
  kNameTableFull,
  kGraphNodeLimit,
  kLiveAllocationLimit,
  kCuptiDropped,
  kCuptiOverBudget,
  kCuptiBufferUnreadable,
  kCuptiBufferWithheld,
  kCuptiFlushedEarly,
  kCuptiFailed,
  kLaunchUnknown,
  kAttachedLate,
  kInvalidTimestamps,
  kUnfinishedWork,
  kDiskWriteFailed,
  kDiskQuota,
  kOutputDeleted,
  kHeldAtCrash,
  kDamagedChunk,
  kUnreadableFile,
  kPathShortened,
  kCutShort,
  // Only other profilers' traces have these.
  kNoGpuWork,
  kGpuRecordsMissing,
  kProfilerStopped,
  kProfilerDropped,
  kProfilerWarning,
};
// The kinds that have a counter. Crash files hold the counters, so this sets their layout.
inline constexpr size_t kLossKinds = static_cast<size_t>(Loss::kCutShort) + 1;

// The reason as files and JSON spell it.
absl::string_view LossName(Loss loss);

// What was counted and what helps; empty for a name that this version does not know.
absl::string_view ExplainLoss(absl::string_view name);

// Lock-free, so any thread may add to it. Counts only grow.
class LossCounters {
 public:
  void Add(Loss loss, uint64_t count = 1) {
    counts_[static_cast<size_t>(loss)].fetch_add(count, std::memory_order_relaxed);
  }
  uint64_t Total(Loss loss) const {
    return counts_[static_cast<size_t>(loss)].load(std::memory_order_relaxed);
  }

 private:
  std::array<std::atomic<uint64_t>, kLossKinds> counts_{};
};

}  // namespace gpuscope::base
