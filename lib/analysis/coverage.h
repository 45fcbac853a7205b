// The union of many stretches of time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "format/records.h"

namespace gpuscope::analysis {

class Coverage {
 public:
  Coverage() = default;
  explicit Coverage(std::vector<format::Interval> parts) {
    absl::c_sort(parts, [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; });
    for (const format::Interval& part : parts) Add(part);
  }

  // In order of start.
  void Add(const format::Interval& part) {
    if (runs_.empty() || part.start_ns > runs_.back().end_ns()) {
      before_ns_.push_back(total_ns());
      runs_.push_back(part);
    } else if (part.end_ns() > runs_.back().end_ns()) {
      runs_.back().duration_ns = part.end_ns() - runs_.back().start_ns;
    }
  }

  const std::vector<format::Interval>& runs() const { return runs_; }
  int64_t total_ns() const {
    return runs_.empty() ? 0 : before_ns_.back() + runs_.back().duration_ns;
  }
  int64_t Within(const format::Interval& part) const {
    return Before(part.end_ns()) - Before(part.start_ns);
  }

  // Whether `time_ns` is covered, and until when that stays so.
  std::pair<bool, int64_t> At(int64_t time_ns) const {
    const auto run = FirstEndingAfter(time_ns);
    if (run == runs_.end()) return {false, INT64_MAX};
    return run->start_ns <= time_ns ? std::pair(true, run->end_ns())
                                    : std::pair(false, run->start_ns);
  }

 private:
  std::vector<format::Interval>::const_iterator FirstEndingAfter(int64_t time_ns) const {
    return absl::c_partition_point(runs_, [&](const auto& run) { return run.end_ns() <= time_ns; });
  }

  int64_t Before(int64_t time_ns) const {
    const auto run = FirstEndingAfter(time_ns);
    if (run == runs_.end()) return total_ns();
    return before_ns_[run - runs_.begin()] + std::max(time_ns - run->start_ns, int64_t{0});
  }

  std::vector<format::Interval> runs_;
  std::vector<int64_t> before_ns_;  // covered by all earlier runs
};

}  // namespace gpuscope::analysis
