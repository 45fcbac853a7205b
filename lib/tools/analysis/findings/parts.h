// Words and places that findings are made of.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/loss.h"
#include "core/model/stacks.h"
#include "core/model/trace.h"
#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

// "1 graph", "2 graphs"
inline std::string Counted(uint64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

// Keeps a user's name from taking over a message.
inline std::string Clipped(absl::string_view name, size_t most_bytes = 32) {
  if (name.size() <= most_bytes) return std::string(name);
  size_t kept = most_bytes - 3;
  while (kept > 0 && (name[kept] & 0xC0) == 0x80) --kept;  // inside a UTF-8 character
  return absl::StrCat(name.substr(0, kept), "...");
}

// The stack to blame or, where there is none, the line of the scope.
inline std::vector<model::SourceLine> LinesOf(const model::Trace& trace, uint32_t stack,
                                              uint32_t scope) {
  std::vector<model::SourceLine> lines = model::BlamedLines(trace.records, stack);
  return lines.empty() ? PlaceOfScope(trace, scope) : lines;
}

inline Instance InstanceBetween(int64_t from_ns, int64_t until_ns, uint32_t thread = format::kNoId,
                                uint32_t device = format::kNoId) {
  return {{from_ns, std::max(until_ns, from_ns) - from_ns}, thread, device};
}

inline Instance InstanceOfCall(const model::Trace& trace, uint32_t call, format::Interval time) {
  return {time, trace.records.calls[call].thread, format::kNoId, call};
}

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
                         Loss::kInvalidTimestamps, Loss::kDiskWriteFailed, Loss::kDiskQuota,
                         Loss::kDamagedChunk});
}

// The same of what the host's threads record: scopes, tracked blocks and VMM calls.
inline bool LostHostRecords(const model::Trace& trace) {
  using base::Loss;
  return LostAny(trace, {Loss::kHostBufferFull, Loss::kDiskWriteFailed, Loss::kDiskQuota,
                         Loss::kDamagedChunk});
}

}  // namespace gpuscope::analysis
