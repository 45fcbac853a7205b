// Splits each device's idle time by cause.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/strings/string_view.h"
#include "core/cuda_api/calls.h"
#include "core/model/interval_set.h"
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
  std::vector<bool> call_blocks;  // by call: whether it can wait for the GPU
  // The rows of the operations that end a gap of unknown cause, in order.
  std::vector<uint32_t> after_unknown_time;
  // When the program had work to do. At other times no scope was open, as in an idle server.
  model::IntervalSet working;
};

Idle SplitIdle(const model::Trace& trace, const std::vector<cuda_api::CallRole>& call_role,
               const Steps& steps);

}  // namespace gpuscope::analysis
