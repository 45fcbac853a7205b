// Gathers finished scopes and busy time into figures for a sliding window of recent time.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "runtime/live/figures.h"
#include "runtime/live/histogram.h"
#include "runtime/live/joiner.h"
#include "runtime/live/labels.h"
#include "runtime/live/slices.h"

namespace gpuscope::runtime {

inline constexpr size_t kMaxLiveScopes = 256;

class Window {
 public:
  // With under 1 MiB it has rows for fewer than kMaxLiveScopes.
  Window(int64_t window_ns, size_t budget_bytes);

  void Add(const JoinRound& round);
  WindowFigures Measure();

 private:
  struct Times {
    void Add(int64_t slice, int64_t duration_ns);

    Slices<Histogram> slices;
    RunningTotal all;
  };
  struct Row {
    std::string path;
    ScopeStats::Kind kind = ScopeStats::Kind::kOthers;
    int64_t last_slice = 0;
    Times host, gpu;
  };
  using RowKey = std::pair<uint64_t, bool>;  // a path's fingerprint, and whether it is a range

  void AddRowsForNewPaths(const JoinRound& round, const std::vector<uint64_t>& fingerprints);
  void AddCoveredTime(const model::IntervalSet& intervals, format::Interval time, SlidingSum& sum,
                      const model::IntervalSet& counted = {}) const;
  void KeepWithinBudget();
  ScopeFigures MeasureRow(Row& row) const;
  int64_t last_slice() const { return until_ns_ / slice_ns_; }

  const int64_t slice_ns_;
  const size_t max_rows_;
  const size_t max_bins_;
  std::optional<int64_t> first_ns_;
  int64_t until_ns_ = 0;
  absl::node_hash_map<RowKey, Row> rows_;
  Row others_;
  std::map<uint32_t, SlidingSum> busy_ns_;  // by device
  SlidingSum traced_ns_;
  SlidingSum skipped_rows_;
};

}  // namespace gpuscope::runtime
