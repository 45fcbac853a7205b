// The union of many intervals of time, kept as sorted runs that do not overlap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/format/records.h"
#include "core/model/search.h"

namespace gpuscope::model {

class IntervalSet {
 public:
  IntervalSet() = default;
  explicit IntervalSet(std::vector<format::Interval> parts) {
    const auto by_start = [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; };
    if (!absl::c_is_sorted(parts, by_start)) absl::c_sort(parts, by_start);
    for (const format::Interval& part : parts) Add(part);
  }

  // Add intervals in order of their starts. Returns the part that was not covered yet.
  format::Interval Add(const format::Interval& part) {
    if (runs_.empty() || part.start_ns > runs_.back().end_ns()) {
      if (runs_.size() % kRunsPerSum == 0) before_ns_.push_back(total_ns_);
      runs_.push_back(part);
      total_ns_ += part.duration_ns;
      return part;
    }
    const int64_t covered_until_ns = runs_.back().end_ns();
    const int64_t added_ns = std::max(part.end_ns() - covered_until_ns, int64_t{0});
    runs_.back().duration_ns += added_ns;
    total_ns_ += added_ns;
    return {covered_until_ns, added_ns};
  }

  void Reserve(size_t runs) { runs_.reserve(runs); }

  const std::vector<format::Interval>& runs() const { return runs_; }
  int64_t total_ns() const { return total_ns_; }
  // How many nanoseconds of `part` are covered.
  int64_t Within(const format::Interval& part) const {
    return CoveredBefore(part.end_ns()) - CoveredBefore(part.start_ns);
  }

  // Whether `time_ns` is covered, and until when that stays so. Keep `hint` for the next call.
  std::pair<bool, int64_t> At(int64_t time_ns, size_t& hint) const {
    hint =
        PartitionPointFrom(runs_, hint, [&](const auto& run) { return run.end_ns() <= time_ns; });
    if (hint == runs_.size()) return {false, INT64_MAX};
    const format::Interval& run = runs_[hint];
    return run.start_ns <= time_ns ? std::pair(true, run.end_ns()) : std::pair(false, run.start_ns);
  }

 private:
  static constexpr size_t kRunsPerSum = 8;

  std::vector<format::Interval>::const_iterator FirstEndingAfter(int64_t time_ns) const {
    return absl::c_partition_point(runs_, [&](const auto& run) { return run.end_ns() <= time_ns; });
  }

  int64_t CoveredBefore(int64_t time_ns) const {
    const auto run = FirstEndingAfter(time_ns);
    if (run == runs_.end()) return total_ns();
    const auto position = static_cast<size_t>(run - runs_.begin());
    int64_t covered_ns = before_ns_[position / kRunsPerSum];
    for (size_t i = position - position % kRunsPerSum; i < position; ++i) {
      covered_ns += runs_[i].duration_ns;
    }
    return covered_ns + std::max(time_ns - run->start_ns, int64_t{0});
  }

  std::vector<format::Interval> runs_;
  // Prefix sums: element i is the time covered by the first i * kRunsPerSum runs.
  std::vector<int64_t> before_ns_;
  int64_t total_ns_ = 0;
};

}  // namespace gpuscope::model
