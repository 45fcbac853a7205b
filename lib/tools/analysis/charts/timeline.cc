#include "tools/analysis/charts/timeline.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/strings/str_cat.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/intervals.h"

namespace gpuscope::analysis {
namespace {

using absl::StrCat;
using format::Interval;
using format::kNoId;
using model::kNoRow;
using Side = Lane::Side;

constexpr size_t kMaxScopeLanes = 5;
// Of the scope lanes, at most this many show scopes that cover the whole window: the innermost
// ones.
constexpr size_t kMaxEnclosingScopeLanes = 2;
constexpr size_t kMaxGpuLanes = 6;

bool IsNested(const format::Scope& scope) {
  return scope.kind == pb::SCOPE_NESTED && scope.state != pb::SCOPE_UNCLOSED;
}

// The occurrence, with a margin of a third of its length (at least 2 us) on each side.
Interval WindowAround(const model::Trace& trace, const Occurrence& occurrence) {
  int64_t length_ns = occurrence.duration_ns;
  if (length_ns == 0 && occurrence.scope != kNoRow &&
      trace.scope_around[occurrence.scope] != kNoRow) {
    length_ns = trace.records.scopes[trace.scope_around[occurrence.scope]].duration_ns;
  }
  const int64_t margin_ns = std::clamp(length_ns / 3, int64_t{2'000}, format::kMaxTimeNs / 16);
  int64_t last_ns = std::max(trace.state.until_ns(), occurrence.end_ns());
  for (const format::Operation& operation : trace.records.operations) {
    last_ns = std::max(last_ns, operation.end_ns());
  }
  const int64_t first_ns = std::clamp(trace.state.start_ns(), int64_t{0}, occurrence.start_ns);
  const int64_t from_ns = std::max(occurrence.start_ns - margin_ns, first_ns);
  const int64_t until_ns = occurrence.end_ns() + std::min(margin_ns, last_ns - occurrence.end_ns());
  return {from_ns, std::max(until_ns - from_ns, int64_t{1})};
}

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
    timeline_.names = names_.Finish();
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

  template <class NameOf>
  void AddLane(std::string label, Side side, LaneBuilder& lane, NameOf name_of) {
    std::vector<Bar> bars = lane.Finish();
    for (Bar& bar : bars) bar.name = names_.IdOf(name_of(bar.name));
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
             BarKindOf(trace_.ShapeOf(*oldest)), /*blamed=*/occurrence_.scope == kNoRow);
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
          .first->second.Add(operation, operation.shape, BarKindOf(shape));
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
      bar.name = names_.IdOf(IdleCauseName(static_cast<IdleCause>(bar.name)));
  }

  const AnalysisContext& context_;
  const model::Trace& trace_;
  const format::Records& records_;
  const Occurrence occurrence_;
  Timeline timeline_;
  BarNames names_;
};

}  // namespace

Timeline BuildTimeline(const AnalysisContext& context, const Occurrence& occurrence) {
  return TimelineBuilder(context, occurrence).Build();
}

}  // namespace gpuscope::analysis
