#include "tools/analysis/charts/bars.h"

#include <algorithm>

#include "core/base/tally.h"
#include "tools/analysis/abbreviated.h"
#include "tools/analysis/intervals.h"
#include "tools/analysis/ranks/communication.h"

namespace gpuscope::analysis {

BarKind BarKindOf(const format::Shape& shape) {
  if (Communicates(shape)) return BarKind::kCommunication;
  const bool is_copy = shape.kind == pb::OPERATION_MEMCPY || shape.kind == pb::OPERATION_MEMSET;
  return is_copy ? BarKind::kCopy : BarKind::kKernel;
}

void LaneBuilder::Add(const format::Interval& time, uint32_t name, BarKind kind, bool blamed) {
  starts_bar_ |= blamed;
  Merge({time, name, kind, blamed, 1, time.duration_ns});
  starts_bar_ = blamed;
}

void LaneBuilder::Merge(const Bar& event) {
  base::Accumulate(busy_ns_, OverlapNs(event, window_));
  if (std::exchange(starts_bar_, false) || !JoinsLastBar(event)) {
    bars_.push_back(event);
    longest_ns_ = event.duration_ns;
    return;
  }
  Bar& run = bars_.back();
  run.duration_ns = std::max(run.end_ns(), event.end_ns()) - run.start_ns;
  run.blamed |= event.blamed;
  ++run.count;
  base::Accumulate(run.covered_ns, event.covered_ns);
  base::Accumulate(run.critical_ns, event.critical_ns);
  if (event.duration_ns <= longest_ns_) return;
  longest_ns_ = event.duration_ns;
  run.name = event.name;
  run.kind = event.kind;
}

// An event joins the last bar if it and that bar's events are each shorter than a column, and it
// starts within two columns of the bar's start.
bool LaneBuilder::JoinsLastBar(const format::Interval& time) const {
  // Only overlapping bars can be this many. Merge regardless, to keep the bound.
  if (static_cast<int64_t>(bars_.size()) > 2 * columns_) return true;
  return std::max(longest_ns_, time.duration_ns) < column_ns_ &&
         time.start_ns - bars_.back().start_ns < 2 * column_ns_;
}

uint32_t BarNames::IdOf(absl::string_view name) {
  constexpr size_t kMaxNameBytes = 400;
  const auto [entry, added] = ids_.try_emplace(Abbreviated(name, kMaxNameBytes), names_.size());
  if (added) names_.push_back(entry->first);
  return entry->second;
}

}  // namespace gpuscope::analysis
