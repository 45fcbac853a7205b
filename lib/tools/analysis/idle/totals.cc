#include "tools/analysis/idle/totals.h"

#include <algorithm>
#include <iterator>

#include "absl/algorithm/container.h"

namespace gpuscope::analysis {

IdleTotals SumPieces(const model::Trace& trace, const Steps& steps, const IdlePieces& pieces) {
  IdleTotals totals;
  for (const IdlePiece& piece : pieces) {
    const auto cause = static_cast<size_t>(piece.cause);
    totals.all_ns[cause] += piece.duration_ns;
    if (steps.IsSteady(piece.start_ns)) totals.steady_ns[cause] += piece.duration_ns;
    if (piece.cause == IdleCause::kHostCode) {
      totals.host_code_ns[trace.PathOfScope(piece.scope)] += piece.duration_ns;
    }
  }
  return totals;
}

format::Interval GapSummer::OnWorkingClock(const format::Interval& time) const {
  const model::IntervalSet& working = splitter_.working();
  return {working.Within({0, time.start_ns}), working.Within(time)};
}

const GapSummer::ThreadIndex& GapSummer::IndexOf(uint32_t thread) {
  const auto [entry, is_new] = threads_.try_emplace(thread);
  ThreadIndex& index = entry->second;
  if (!is_new) return index;
  absl::flat_hash_map<uint32_t, model::IntervalSet> by_path;
  splitter_.SplitThreadTime(thread, {{0, format::kMaxTimeNs}}, [&](const IdlePiece& piece) {
    const format::Interval time = OnWorkingClock(piece);
    index.by_cause[static_cast<size_t>(piece.cause)].Add(time);
    if (piece.cause == IdleCause::kHostCode) by_path[trace_.PathOfScope(piece.scope)].Add(time);
  });
  auto& paths = index.host_code_by_path;
  absl::c_move(by_path, std::back_inserter(paths));
  absl::c_sort(paths, [](const auto& a, const auto& b) {
    return std::pair(b.second.total_ns(), a.first) < std::pair(a.second.total_ns(), b.first);
  });
  paths.resize(std::min(paths.size(), kMaxPaths));
  return index;
}

void GapSummer::AddPhases(const GapPhases& phases, IdleByCause& sums_ns) {
  sums_ns[static_cast<size_t>(IdleCause::kOtherStream)] += phases.other_stream.duration_ns;
  sums_ns[static_cast<size_t>(phases.cause_of_rest)] += phases.rest.duration_ns;
  if (phases.host.duration_ns == 0) return;
  const format::Interval working = OnWorkingClock(phases.host);
  sums_ns[static_cast<size_t>(splitter_.cause_without_work())] +=
      phases.host.duration_ns - working.duration_ns;
  const ThreadIndex& index = IndexOf(phases.thread);
  for (size_t cause = 0; cause < kIdleCauses; ++cause)
    sums_ns[cause] += index.by_cause[cause].Within(working);
}

void GapSummer::Add(const IdleGap& gap, IdleTotals& totals) {
  const format::Interval steady{steps_.steady_from_ns, steps_.steady_to_ns - steps_.steady_from_ns};
  AddPhases(splitter_.PhasesOf(gap, steady), totals.steady_ns);
  const GapPhases phases = splitter_.PhasesOf(gap, gap);
  AddPhases(phases, totals.all_ns);
  if (phases.host.duration_ns == 0) return;
  const format::Interval working = OnWorkingClock(phases.host);
  for (const auto& [path, times] : IndexOf(phases.thread).host_code_by_path) {
    if (const int64_t ns = times.Within(working); ns > 0) totals.host_code_ns[path] += ns;
  }
}

}  // namespace gpuscope::analysis
