// Splits each device's idle time by cause.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/strings/string_view.h"
#include "core/cuda_api/calls.h"
#include "core/model/trace.h"
#include "tools/analysis/idle/pieces.h"
#include "tools/analysis/idle/totals.h"

namespace gpuscope::analysis {

// The pieces of one device can number as many as all the host's calls. No real machine has this
// many devices.
inline constexpr size_t kMaxSplitDevices = 256;

absl::string_view IdleCauseName(IdleCause cause);  // "blocking_call"

// The pieces cover each nanosecond exactly once in which a device ran nothing, between its first
// operation and its last.
struct Idle {
  // By device, for those that were ever idle. The kMaxSplitDevices idlest have pieces, and any
  // others have only totals.
  absl::btree_map<uint32_t, IdlePieces> pieces;
  absl::btree_map<uint32_t, IdleTotals> summed;
  // By call: the first copy that it made, as a row of operations, or kNoRow.
  std::vector<uint32_t> call_copy;
  std::vector<bool> call_blocks;  // by call: whether it can wait for the GPU
};

inline bool IsPageableCopy(const format::Shape& shape) {
  return shape.source_kind == pb::MEMORY_PAGEABLE || shape.destination_kind == pb::MEMORY_PAGEABLE;
}

Idle SplitIdle(const model::Trace& trace, const std::vector<cuda_api::CallRole>& call_role,
               const Steps& steps);

}  // namespace gpuscope::analysis
