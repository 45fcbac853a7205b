// A fault in a trace that someone should act on: its kind, its evidence, and where it is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/model/stacks.h"
#include "core/model/trace.h"
#include "tools/analysis/findings/evidence.h"

namespace gpuscope::analysis {

enum class FindingKind : uint8_t {
  kSyncStall,
  kPageableCopy,
  kAllocInLoop,
  kLaunchBound,
  kHostGap,
  kGraphChurn,
  kMemoryGrowth,
  kExposedCommunication,
  kStraggler,
  kSlowStep,
  kHang,
  kUnclosedScope,
  kUnfinishedWork,
  kUnusedDevice,
  kTooManyDevices,
};

// "sync_stall". Programs match on these names, so they never change.
absl::string_view FindingKindName(FindingKind kind);

// Whether a finding of this kind is the reason why a snapshot was saved.
inline bool ExplainsSnapshot(FindingKind kind) {
  return kind == FindingKind::kSlowStep || kind == FindingKind::kHang;
}

// One occurrence of a fault: the time that it cost, and what took part, where that is known.
struct Occurrence : format::Interval {
  uint32_t thread = format::kNoId;
  uint32_t device = format::kNoId;
  // The rows of the call and the scope to blame. They may lie before the interval: a sync comes
  // before the idle time that it causes.
  uint32_t call = model::kNoRow;
  uint32_t scope = model::kNoRow;
};

struct GrowingMemory {
  uint32_t device = format::kNoId;
  // An index into MemoryLevels::categories, or kNoRow for unexplained memory.
  uint32_t category = model::kNoRow;
};

struct Finding {
  Finding(FindingKind of_kind, FindingEvidence with_evidence)
      : kind(of_kind), evidence(std::move(with_evidence)) {}

  FindingKind kind;
  FindingEvidence evidence;
  std::string id;  // set by WithIds

  std::string scope;                      // a path
  std::vector<model::SourceLine> stack;   // the line to blame, then its callers
  uint64_t count = 0;                     // of occurrences
  std::optional<int64_t> gain_ns;         // the most that a fix can gain; empty if not about time
  uint32_t process = 0;                   // the index of the trace
  std::vector<uint32_t> other_processes;  // with the same fault, to no greater degree

  // What the finding's chart shows. At most one of these is set.
  std::optional<Occurrence> worst;
  std::optional<GrowingMemory> growing;
};

}  // namespace gpuscope::analysis
