// The bars of a timeline's lanes, and the merging that keeps their number bounded.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "core/format/records.h"

namespace gpuscope::analysis {

enum class BarKind : uint8_t {
  kScope,
  kCall,
  kBlockingCall,
  kKernel,
  kCopy,
  kCommunication,
  kIdle,
  kHostCode,
  kBlocked,
  kHostFunction,
  kUnknownWork,
};

BarKind BarKindOf(const format::Shape& shape);

// One event, or a run of events too brief to draw apart, which takes the name of the longest. A bar
// may reach beyond the window.
struct Bar : format::Interval {
  uint32_t name = 0;  // in the chart's names
  BarKind kind = BarKind::kScope;
  bool blamed = false;  // it is at fault, or the fix changes it; of a run, any of its events
  uint64_t count = 1;
  int64_t covered_ns = 0;   // the sum of the events' durations
  int64_t critical_ns = 0;  // how much of that is on the critical path, within the window
};

// The finest that a window is divided.
inline constexpr int64_t kMaxColumns = 400;

// Merges brief events, so that a lane has at most about two bars for each column of the window.
// Here a bar's `name` is any id that the caller chooses, which BarNames later replaces.
class LaneBuilder {
 public:
  explicit LaneBuilder(const format::Interval& window, int64_t columns = kMaxColumns)
      : window_(window), columns_(columns), column_ns_(window.duration_ns / columns + 1) {}

  // Call these in order of start. Add keeps a blamed event apart, so only a few may be blamed.
  void Add(const format::Interval& time, uint32_t name, BarKind kind, bool blamed = false);
  void Merge(const Bar& event);

  int64_t busy_ns() const { return busy_ns_; }
  std::vector<Bar> Finish() { return std::move(bars_); }

 private:
  bool JoinsLastBar(const format::Interval& time) const;

  format::Interval window_;
  int64_t columns_;
  int64_t column_ns_;
  int64_t longest_ns_ = 0;  // in the last bar
  int64_t busy_ns_ = 0;
  bool starts_bar_ = true;  // the next event does, whatever its length
  std::vector<Bar> bars_;
};

// Lists each name of a chart once.
class BarNames {
 public:
  uint32_t IdOf(absl::string_view name);
  std::vector<std::string> Finish() { return std::move(names_); }

 private:
  absl::flat_hash_map<std::string, uint32_t> ids_;
  std::vector<std::string> names_;
};

}  // namespace gpuscope::analysis
