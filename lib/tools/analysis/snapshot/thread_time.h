// What did one thread spend a stretch of time on?
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/types/span.h"
#include "core/model/interval_set.h"
#include "tools/analysis/context.h"
#include "tools/analysis/snapshot/part_change.h"

namespace gpuscope::analysis {

struct Part {
  double ns = 0;
  double count = 0;        // of operations or calls
  double gpu_idle_ns = 0;  // of `ns`
  // Its longest piece: the time, the operation or call, and the scope. Rows that do not apply are
  // kNoRow. For a call, `operation` is what the GPU mostly ran meanwhile.
  int64_t longest_ns = -1;
  uint32_t operation = model::kNoRow;
  uint32_t call = model::kNoRow;
  uint32_t scope = model::kNoRow;
};

// By kind, name, scope path and stack, as numbers in the trace's tables.
using PartKey = std::tuple<PartKind, uint32_t, uint32_t, uint32_t>;
using PartTotals = absl::btree_map<PartKey, Part>;

class ThreadTime {
 public:
  // Only `device` counts as the GPU.
  ThreadTime(const AnalysisContext& context, uint32_t device);

  // Adds every nanosecond of `time` to one part.
  void Split(uint32_t thread, format::Interval time, PartTotals& parts) const;

 private:
  // The busy time, with each moment given to the operation that has run for longest.
  struct Turn : format::Interval {
    uint32_t operation = 0;
  };

  // `rows` are operations, in order.
  std::vector<Turn> TakeTurns(absl::Span<const uint32_t> rows) const;
  // What ran during `time`, a part of that wait, and may be what it waited for.
  std::vector<Turn> Awaited(const format::Call& wait, format::Interval time) const;
  void AddCall(uint32_t call, format::Interval time, PartTotals& parts) const;
  void AddTimeBetweenCalls(uint32_t thread, format::Interval time, PartTotals& parts) const;
  void AddHostCode(uint32_t thread, format::Interval time, PartTotals& parts) const;
  Part& PartOfCall(uint32_t call, PartTotals& parts) const;

  const AnalysisContext& context_;
  const model::Trace& trace_;
  const model::IntervalSet& busy_;
  std::vector<Turn> turns_;
  std::vector<uint32_t> by_end_;    // the device's operations
  std::vector<IdlePiece> holdups_;  // idle time that a call caused
};

}  // namespace gpuscope::analysis
