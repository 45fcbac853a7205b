// Sums a device's idle time by cause, from its pieces or straight from its gaps.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/analysis/idle/gaps.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

using IdleByCause = std::array<int64_t, kIdleCauses>;

struct IdleTotals {
  IdleByCause all_ns{};
  IdleByCause steady_ns{};
  absl::flat_hash_map<uint32_t, int64_t> host_code_ns;  // by the path of the innermost scope
};

IdleTotals SumPieces(const model::Trace& trace, const Steps& steps, const IdlePieces& pieces);

// Sums gaps without splitting them. If one thread feeds N devices in turn, each gap spans N calls,
// so the pieces of all devices number N squared. This splits the thread's time once, and then needs
// a few binary searches for each gap.
class GapSummer {
 public:
  // IdleTotals::host_code_ns gets only this many paths of each thread, those with the most time.
  static constexpr size_t kMaxPaths = 16;

  GapSummer(const model::Trace& trace, const Steps& steps, GapSplitter& splitter)
      : trace_(trace), steps_(steps), splitter_(splitter) {}

  void Add(const IdleGap& gap, IdleTotals& totals);

 private:
  // The intervals are on a clock that runs only while the program has work to do.
  struct ThreadIndex {
    std::array<model::IntervalSet, kIdleCauses> by_cause;
    std::vector<std::pair<uint32_t, model::IntervalSet>> host_code_by_path;
  };

  format::Interval OnWorkingClock(const format::Interval& time) const;
  const ThreadIndex& IndexOf(uint32_t thread);
  void AddPhases(const GapPhases& phases, IdleByCause& sums_ns);

  const model::Trace& trace_;
  const Steps& steps_;
  GapSplitter& splitter_;
  absl::flat_hash_map<uint32_t, ThreadIndex> threads_;
};

}  // namespace gpuscope::analysis
