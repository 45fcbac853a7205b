// Why was each device idle?
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/call_roles.h"
#include "model/trace.h"

namespace gpuscope::analysis {

// The first six are what the launching thread was in; the next two follow the launch.
enum class IdleCause : uint8_t {
  kBlockingCall,
  kAllocation,
  kGraphBuilding,
  kLaunching,
  kHostCode,
  kWaitingForWork,
  kLaunchLatency,
  kOtherStream,
  kUnknown,
};
inline constexpr size_t kIdleCauses = static_cast<size_t>(IdleCause::kUnknown) + 1;
using IdleByCause = std::array<int64_t, kIdleCauses>;

absl::string_view IdleCauseName(IdleCause cause);  // "blocking_call"

// A stretch of one device's idle time with one cause.
struct IdlePiece : format::Interval {
  uint32_t device = 0;
  uint32_t operation = 0;          // the one that ended the gap
  uint32_t call = model::kNoRow;   // that the thread was in; for a whole capture, its first
  uint32_t scope = model::kNoRow;  // the innermost one open on that thread
  IdleCause cause = IdleCause::kUnknown;
};

// Every nanosecond between a device's first and last operation in which none ran, once.
struct Idle {
  std::vector<IdlePiece> pieces;  // by device, then time
  // By call: the first copy that it made, as a row of operations, or kNoRow.
  std::vector<uint32_t> call_copy;
  std::vector<bool> call_blocks;  // whether it can wait for the GPU
};

inline bool IsPageableCopy(const format::Shape& shape) {
  return shape.source_kind == pb::MEMORY_PAGEABLE || shape.destination_kind == pb::MEMORY_PAGEABLE;
}

Idle SplitIdle(const model::Trace& trace, const std::vector<base::CallRole>& call_role);

}  // namespace gpuscope::analysis
