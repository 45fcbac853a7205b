#include "tools/analysis/charts/timeline.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/abbreviated.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/ranks/communication.h"

namespace gpuscope::analysis {
namespace {

using absl::StrCat;
using format::Interval;
using format::kNoId;
using model::kNoRow;
using Side = Lane::Side;

constexpr int64_t kColumns = 400;
constexpr size_t kMaxScopeLanes = 5;
// Of the scope lanes, at most this many show scopes that cover the whole window: the innermost
// ones.
constexpr size_t kMaxEnclosingScopeLanes = 2;
constexpr size_t kMaxGpuLanes = 6;
constexpr size_t kMaxNameBytes = 400;

int64_t OverlapNs(const Interval& a, const Interval& b) {
  return std::max(std::min(a.end_ns(), b.end_ns()) - std::max(a.start_ns, b.start_ns), int64_t{0});
}

bool IsNested(const format::Scope& scope) {
  return scope.kind == pb::SCOPE_NESTED && scope.state != pb::SCOPE_UNCLOSED;
}

BarKind KindOf(const format::Shape& shape) {
  if (Communicates(shape)) return BarKind::kCommunication;
  const bool is_copy = shape.kind == pb::OPERATION_MEMCPY || shape.kind == pb::OPERATION_MEMSET;
  return is_copy ? BarKind::kCopy : BarKind::kKernel;
}

// The occurrence, with a margin of a third of its length (at least 2 us) on each side. The window
// also reaches back towards the start of the blamed call, but by at most 12 margins, so that a long
// call does not dwarf the occurrence.
Interval WindowAround(const model::Trace& trace, const Occurrence& occurrence) {
  int64_t length_ns = occurrence.duration_ns;
  if (length_ns == 0 && occurrence.scope != kNoRow &&
      trace.scope_around[occurrence.scope] != kNoRow) {
    length_ns = trace.records.scopes[trace.scope_around[occurrence.scope]].duration_ns;
  }
  const int64_t margin_ns = std::clamp(length_ns / 3, int64_t{2'000}, format::kMaxTimeNs / 16);
  const int64_t lead_ns = occurrence.call == kNoRow
                              ? 0
                              : occurrence.start_ns - trace.records.calls[occurrence.call].start_ns;
  int64_t last_ns = std::max(trace.state.until_ns(), occurrence.end_ns());
  for (const format::Operation& operation : trace.records.operations) {
    last_ns = std::max(last_ns, operation.end_ns());
  }
  const int64_t first_ns = std::clamp(trace.state.start_ns(), int64_t{0}, occurrence.start_ns);
  const int64_t from_ns = std::max(
      occurrence.start_ns - margin_ns - std::clamp(lead_ns, int64_t{0}, 12 * margin_ns), first_ns);
  const int64_t until_ns = occurrence.end_ns() + std::min(margin_ns, last_ns - occurrence.end_ns());
  return {from_ns, std::max(until_ns - from_ns, int64_t{1})};
}

// Merges brief events, so that a lane has at most a few bars for each column of the window. Here a
// bar's `name` is any id that the caller chooses, which the caller later replaces with an index
// into Timeline::names.
class LaneBuilder {
 public:
  explicit LaneBuilder(const Interval& window)
      : window_(window), column_ns_(window.duration_ns / kColumns + 1) {}

  // Call in order of start.
  void Add(const Interval& time, uint32_t name, BarKind kind, bool blamed = false) {
    base::Accumulate(busy_ns_, OverlapNs(time, window_));
    if (blamed || !JoinsLastBar(time)) {
      bars_.push_back({time, name, kind, blamed, 1, time.duration_ns});
      longest_ns_ = time.duration_ns;
      return;
    }
    Bar& run = bars_.back();
    run.duration_ns = std::max(run.end_ns(), time.end_ns()) - run.start_ns;
    ++run.count;
    base::Accumulate(run.covered_ns, time.duration_ns);
    if (time.duration_ns <= longest_ns_) return;
    longest_ns_ = time.duration_ns;
    run.name = name;
    run.kind = kind;
  }

  int64_t busy_ns() const { return busy_ns_; }
  std::vector<Bar> Finish() { return std::move(bars_); }

 private:
  // An event joins the last bar if it and that bar's events are each shorter than a column, and it
  // starts within two columns of the bar's start.
  bool JoinsLastBar(const Interval& time) const {
    if (bars_.empty()) return false;
    // Only overlapping bars can be this many. Merge regardless, to keep the bound.
    if (bars_.size() > 2 * kColumns) return true;
    const Bar& last = bars_.back();
    return !last.blamed && std::max(longest_ns_, time.duration_ns) < column_ns_ &&
           time.start_ns - last.start_ns < 2 * column_ns_;
  }

  Interval window_;
  int64_t column_ns_;
  int64_t longest_ns_ = 0;  // in the last bar
  int64_t busy_ns_ = 0;
  std::vector<Bar> bars_;
};

class TimelineBuilder {
 public:
  TimelineBuilder(const AnalysisContext& context, const Occurrence& occurrence)
      : context_(context),
        trace_(context.trace),
        records_(trace_.records),
        occurrence_(occurrence) {
    timeline_.window = WindowAround(trace_, occurrence);
    timeline_.occurrence = occurrence;
    timeline_.thread = occurrence.thread;
    timeline_.device = occurrence.device;
  }

  Timeline Build() && {
    FindParticipants();
    AddIdleTime();
    AddUnnestedScope();
    AddThread(timeline_.thread, Side::kThread);
    if (timeline_.second_thread != kNoId) AddThread(timeline_.second_thread, Side::kSecondThread);
    AddUnfinished();
    AddOperations();
    const std::vector<Step>& steps = context_.steps.all;
    const auto step = absl::c_find_if(
        steps, [&](const Step& row) { return row.time.end_ns() > occurrence_.start_ns; });
    if (step != steps.end() && step->time.start_ns <= occurrence_.end_ns()) {
      timeline_.step = static_cast<uint32_t>(step - steps.begin());
    }
    return std::move(timeline_);
  }

 private:
  bool IsInView(const Interval& time) const {
    return time.start_ns < timeline_.window.end_ns() && time.end_ns() >= timeline_.window.start_ns;
  }

  // An occurrence may name only a thread or only a device. The last operation of that thread or
  // device to start by the end of the occurrence supplies the other.
  void FindParticipants() {
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      const format::Operation& operation = records_.operations[row];
      if (operation.start_ns > occurrence_.end_ns()) break;
      if (trace_.operation_call[row] == kNoRow) continue;
      const uint32_t thread = records_.calls[trace_.operation_call[row]].thread;
      const uint32_t device = trace_.ShapeOf(operation).device;
      if (occurrence_.thread == kNoId && device == occurrence_.device) timeline_.thread = thread;
      if (occurrence_.device == kNoId &&
          (thread == occurrence_.thread || timeline_.device == kNoId)) {
        timeline_.device = device;
      }
    }
  }

  uint32_t NameId(absl::string_view name) {
    const auto [entry, added] =
        name_ids_.try_emplace(Abbreviated(name, kMaxNameBytes), timeline_.names.size());
    if (added) timeline_.names.push_back(entry->first);
    return entry->second;
  }

  template <class NameOf>
  void AddLane(std::string label, Side side, LaneBuilder& lane, NameOf name_of) {
    std::vector<Bar> bars = lane.Finish();
    for (Bar& bar : bars) bar.name = NameId(name_of(bar.name));
    timeline_.lanes.push_back({std::move(label), side, std::move(bars)});
  }

  void AddLaneOfStrings(std::string label, Side side, LaneBuilder& lane) {
    AddLane(std::move(label), side, lane, [&](uint32_t id) { return records_.strings[id]; });
  }

  void AddLaneOfShapes(std::string label, Side side, LaneBuilder& lane) {
    AddLane(std::move(label), side, lane,
            [&](uint32_t id) { return model::OperationName(records_, records_.shapes[id]); });
  }

  void AddUnnestedScope() {
    if (occurrence_.scope == kNoRow || IsNested(records_.scopes[occurrence_.scope])) return;
    const format::Scope& scope = records_.scopes[occurrence_.scope];
    LaneBuilder lane(timeline_.window);
    lane.Add(scope, records_.sites[scope.site].name, BarKind::kScope, /*blamed=*/true);
    AddLaneOfStrings(scope.kind == pb::SCOPE_RANGE ? "range" : "unclosed", Side::kThread, lane);
  }

  void AddThread(uint32_t thread, Side side) {
    AddScopes(thread, side);
    AddCalls(thread, side);
  }

  void AddScopes(uint32_t thread, Side side) {
    absl::btree_map<size_t, LaneBuilder> by_depth;
    size_t enclosing = 0;
    std::vector<uint32_t> open;
    for (uint32_t row = 0; row < records_.scopes.size(); ++row) {
      const format::Scope& scope = records_.scopes[row];
      const uint32_t name = records_.sites[scope.site].name;
      if (scope.thread != thread || !IsNested(scope) || !IsInView(scope)) continue;
      while (!open.empty() && open.back() != trace_.scope_parent[row]) open.pop_back();
      by_depth.try_emplace(open.size(), timeline_.window)
          .first->second.Add(scope, name, BarKind::kScope, row == occurrence_.scope);
      open.push_back(row);
      if (OverlapNs(scope, timeline_.window) == timeline_.window.duration_ns) ++enclosing;
    }
    const size_t first = std::max(enclosing, kMaxEnclosingScopeLanes) - kMaxEnclosingScopeLanes;
    for (auto& [depth, lane] : by_depth) {
      if (depth < first || depth >= first + kMaxScopeLanes) {
        ++timeline_.lanes_left_out;
      } else {
        AddLaneOfStrings(depth == first ? "scopes" : "", side, lane);
      }
    }
  }

  void AddCalls(uint32_t thread, Side side) {
    LaneBuilder lane(timeline_.window);
    for (uint32_t row = 0; row < records_.calls.size(); ++row) {
      const format::Call& call = records_.calls[row];
      if (call.thread != thread || !IsInView(call)) continue;
      lane.Add(call, call.name,
               context_.idle.call_blocks[row] ? BarKind::kBlockingCall : BarKind::kCall,
               row == occurrence_.call);
    }
    AddLaneOfStrings("CUDA calls", side, lane);
  }

  // Unfinished work has no times, and without a bar the device would look idle. So the oldest
  // operation is drawn from its launch onwards. The rest may only be waiting for it.
  void AddUnfinished() {
    if (occurrence_.end_ns() < trace_.state.until_ns()) return;
    const format::Operation* oldest = nullptr;
    for (const format::Operation& operation : records_.unfinished) {
      if (trace_.ShapeOf(operation).device != timeline_.device) continue;
      if (oldest == nullptr || std::pair(operation.correlation, operation.graph_node) <
                                   std::pair(oldest->correlation, oldest->graph_node)) {
        oldest = &operation;
      }
    }
    if (oldest == nullptr) return;
    const auto launch = absl::c_find_if(records_.calls, [&](const format::Call& call) {
      return call.correlation == oldest->correlation;
    });
    const int64_t from_ns =
        launch == records_.calls.end() ? occurrence_.start_ns : launch->start_ns;
    LaneBuilder lane(timeline_.window);
    lane.Add(OccurrenceBetween(from_ns, occurrence_.end_ns()), oldest->shape,
             KindOf(trace_.ShapeOf(*oldest)), /*blamed=*/occurrence_.scope == kNoRow);
    AddLaneOfShapes("unfinished", Side::kDevice, lane);
  }

  // Adds a lane for each of the device's streams, busiest first. An occurrence with no thread, such
  // as a straggler's, is about several devices, so each other device then gets one lane too.
  void AddOperations() {
    absl::btree_map<std::pair<uint32_t, uint32_t>, LaneBuilder> lanes;  // by device and stream
    for (const format::Operation& operation : records_.operations) {
      const format::Shape& shape = trace_.ShapeOf(operation);
      const bool is_own = shape.device == timeline_.device;
      if (!IsInView(operation) || (!is_own && occurrence_.thread != kNoId)) continue;
      lanes.try_emplace({shape.device, is_own ? shape.stream : kNoId}, timeline_.window)
          .first->second.Add(operation, operation.shape, KindOf(shape));
    }
    std::vector<std::tuple<bool, int64_t, uint32_t, uint32_t>> order;
    order.reserve(lanes.size());
    for (const auto& [key, lane] : lanes) {
      order.emplace_back(key.first != timeline_.device, -lane.busy_ns(), key.first, key.second);
    }
    absl::c_sort(order);
    timeline_.lanes_left_out += order.size() - std::min(order.size(), kMaxGpuLanes);
    order.resize(std::min(order.size(), kMaxGpuLanes));
    for (const auto& [is_other, negated_ns, device, stream] : order) {
      AddLaneOfShapes(is_other ? StrCat("GPU ", device) : StrCat("stream ", stream),
                      is_other ? Side::kOtherDevices : Side::kDevice, lanes.at({device, stream}));
    }
  }

  void AddIdleTime() {
    const auto pieces = context_.idle.pieces.find(timeline_.device);
    if (pieces == context_.idle.pieces.end()) return;
    LaneBuilder lane(timeline_.window);
    absl::btree_map<uint32_t, int64_t> by_other_thread_ns;
    for (const IdlePiece& piece : pieces->second) {
      if (!IsInView(piece)) continue;
      lane.Add(piece, static_cast<uint32_t>(piece.cause), BarKind::kIdle);
      timeline_.idle_ns += OverlapNs(piece, occurrence_);
      const uint32_t launch = trace_.operation_call[piece.operation];
      if (launch == kNoRow || records_.calls[launch].thread == timeline_.thread) continue;
      by_other_thread_ns[records_.calls[launch].thread] += OverlapNs(piece, occurrence_);
    }
    int64_t max_ns = occurrence_.duration_ns / 10;
    for (const auto& [thread, ns] : by_other_thread_ns) {
      if (ns <= max_ns) continue;
      max_ns = ns;
      timeline_.second_thread = thread;
    }
    timeline_.idle = lane.Finish();
    for (Bar& bar : timeline_.idle)
      bar.name = NameId(IdleCauseName(static_cast<IdleCause>(bar.name)));
  }

  const AnalysisContext& context_;
  const model::Trace& trace_;
  const format::Records& records_;
  const Occurrence occurrence_;
  Timeline timeline_;
  absl::flat_hash_map<std::string, uint32_t> name_ids_;
};

}  // namespace

Timeline BuildTimeline(const AnalysisContext& context, const Occurrence& occurrence) {
  return TimelineBuilder(context, occurrence).Build();
}

}  // namespace gpuscope::analysis
