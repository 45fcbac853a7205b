#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

absl::string_view FindingKindName(FindingKind kind) {
  switch (kind) {
    case FindingKind::kSyncStall:
      return "sync_stall";
    case FindingKind::kPageableCopy:
      return "pageable_copy";
    case FindingKind::kAllocInLoop:
      return "alloc_in_loop";
    case FindingKind::kLaunchBound:
      return "launch_bound";
    case FindingKind::kHostGap:
      return "host_gap";
    case FindingKind::kGraphChurn:
      return "graph_churn";
    case FindingKind::kMemoryGrowth:
      return "memory_growth";
    case FindingKind::kExposedCommunication:
      return "exposed_communication";
    case FindingKind::kStraggler:
      return "straggler";
    case FindingKind::kSlowStep:
      return "slow_step";
    case FindingKind::kHang:
      return "hang";
    case FindingKind::kUnclosedScope:
      return "unclosed_scope";
    case FindingKind::kUnfinishedWork:
      return "unfinished_work";
    case FindingKind::kUnusedDevice:
      return "unused_device";
    case FindingKind::kTooManyDevices:
      return "too_many_devices";
  }
  return "";
}

}  // namespace gpuscope::analysis
