// Something in a trace that someone should act on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/model/stacks.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

// One occurrence of a fault: the stretch of time that it spoiled, and who took part, where known.
struct Instance : format::Interval {
  uint32_t thread = format::kNoId;
  uint32_t device = format::kNoId;
  uint32_t call = model::kNoRow;   // to blame; it may lie before that stretch
  uint32_t scope = model::kNoRow;  // likewise
};

struct GrowingMemory {
  uint32_t device = format::kNoId;
  uint32_t place =
      model::kNoRow;  // in MemoryLevels::places; kNoRow for what no allocation explains
};

struct Finding {
  std::string kind;
  std::string scope;  // a path
  uint64_t count = 0;
  std::optional<int64_t> gain_ns;         // the most that a fix can gain; empty if not about time
  std::string message;                    // what happened, in one sentence
  std::string advice;                     // what to try, in one sentence
  std::vector<model::SourceLine> stack;   // the place to blame, then its callers
  uint32_t process = 0;                   // which of the traces
  std::vector<uint32_t> other_processes;  // that have the same fault, with no larger a gain
  bool fired_snapshot = false;            // it is why the trace was saved
  // What a picture of it shows. At most one is set.
  std::optional<Instance> worst;
  std::optional<GrowingMemory> growing;
};

// Where in the source the scope in this row begins; empty if that is not known, or for kNoRow.
std::vector<model::SourceLine> PlaceOfScope(const model::Trace& trace, uint32_t scope);

// What fired a snapshot first, then the largest gain, then those that are not about time. Where
// several devices or processes have one fault, it is kept once.
std::vector<Finding> RankFindings(std::vector<Finding> findings);

}  // namespace gpuscope::analysis
