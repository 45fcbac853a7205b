#include "tools/analysis/charts/step_comparison.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/charts/task_lanes.h"
#include "tools/analysis/charts/typical_span.h"

namespace gpuscope::analysis {
namespace {

constexpr size_t kMaxThreadLanes = 4;
constexpr size_t kMaxStreamLanes = 6;

// The lanes of both drawings, from the most telling to the least: by their time on the critical
// path or changed by the fix, and then by how busy they are.
std::vector<LaneId> RankLanes(const TaskLanes& recorded, const TaskLanes& predicted) {
  std::map<LaneId, std::pair<int64_t, int64_t>> weights_ns;
  for (const TaskLanes* lanes : {&recorded, &predicted}) {
    for (const auto& [lane, bars] : *lanes) {
      auto& [marked_ns, busy_ns] = weights_ns[lane];
      for (const Bar& bar : bars) {
        base::Accumulate(marked_ns, bar.blamed ? bar.covered_ns : bar.critical_ns);
        base::Accumulate(busy_ns, bar.covered_ns);
      }
    }
  }
  std::vector<LaneId> ranked;
  ranked.reserve(weights_ns.size());
  for (const auto& [lane, weight] : weights_ns) ranked.push_back(lane);
  absl::c_stable_sort(ranked, [&](LaneId a, LaneId b) { return weights_ns[a] > weights_ns[b]; });
  return ranked;
}

std::string LaneLabel(const LaneId& lane) {
  static constexpr const char* kByEngine[replay::kEngines] = {"new stream", "new: uploads",
                                                              "new: downloads", "new: transfers"};
  if (lane.kind == LaneId::Kind::kStreamOfEngine) return kByEngine[lane.id];
  if (lane.kind == LaneId::Kind::kStreamOfThread) return absl::StrCat("new: ", lane.id);
  return absl::StrCat(lane.kind == LaneId::Kind::kThread ? "thread " : "stream ", lane.id);
}

// Its bars still name tasks. A thread has a lane even if it is idle, so that the two drawings have
// the same threads.
StepDrawing DrawStep(const TaskLanes& lanes, const std::vector<LaneId>& ranked, int64_t length_ns,
                     const LaneBuilder& empty_lane) {
  StepDrawing drawing;
  drawing.length_ns = length_ns;
  std::set<LaneId> shown;
  size_t threads = 0, streams = 0;
  for (const LaneId& lane : ranked) {
    const bool has_tasks = lanes.count(lane) > 0;
    if (lane.kind == LaneId::Kind::kThread ? ++threads <= kMaxThreadLanes
                                           : has_tasks && ++streams <= kMaxStreamLanes) {
      shown.insert(lane);
    } else if (has_tasks) {
      ++drawing.lanes_left_out;
    }
  }
  for (const LaneId& lane : shown) {
    LaneBuilder builder = empty_lane;
    if (const auto tasks = lanes.find(lane); tasks != lanes.end()) {
      for (const Bar& bar : tasks->second) builder.Merge(bar);
    }
    drawing.lanes.push_back({LaneLabel(lane), lane.device, builder.Finish()});
  }
  for (const auto& [lane, bars] : lanes) {
    int64_t& sum_ns =
        lane.kind == LaneId::Kind::kThread ? drawing.critical_host_ns : drawing.critical_gpu_ns;
    for (const Bar& bar : bars) base::Accumulate(sum_ns, bar.critical_ns);
  }
  return drawing;
}

size_t BarsIn(const StepDrawing& drawing) {
  size_t bars = 0;
  for (const DrawnLane& lane : drawing.lanes) bars += lane.bars.size();
  return bars;
}

std::string NameOfTaskBar(const Pricer& pricer, const Bar& bar) {
  const format::Records& records = pricer.trace.records;
  const replay::Task& task = pricer.graph.tasks[bar.name];
  if (task.kind == replay::TaskKind::kOperation)
    return model::OperationName(records, pricer.trace.ShapeOf(records.operations[task.operation]));
  if (task.kind == replay::TaskKind::kUnknownWork) return "not in the trace";
  if (task.call != model::kNoRow)
    return std::string(records.strings[pricer.graph.calls[task.call].name]);
  if (bar.kind == BarKind::kBlocked) return "waits for another thread";
  if (task.scope == model::kNoRow) return "outside scopes";
  return std::string(records.strings[records.sites[records.scopes[task.scope].site].name]);
}

StepComparison::Extent ExtentOf(const replay::Graph& graph, const replay::Span& span) {
  if (span.is_prologue) return StepComparison::Extent::kPrologue;
  if (span.step != model::kNoRow) return StepComparison::Extent::kStep;
  return graph.is_sample ? StepComparison::Extent::kSlice : StepComparison::Extent::kRun;
}

}  // namespace

std::optional<StepComparison> CompareStep(const Pricer& pricer, const replay::Edit& edit) {
  const replay::Schedule after = pricer.Run(edit);
  const std::optional<ChosenSpan> span = TypicalSpan(pricer.graph, pricer.recorded, after);
  if (!span) return std::nullopt;
  const TaskLaneSorter sorter(pricer.trace, pricer.graph, edit);
  const TaskLanes recorded = sorter.Recorded(pricer.recorded, *span);
  const TaskLanes predicted = sorter.Predicted(after, *span);
  const std::vector<LaneId> ranked = RankLanes(recorded, predicted);
  const auto length_ns = [&](const replay::Schedule& schedule) {
    return std::max(replay::RoundNs(LengthNs(schedule, *span)), int64_t{0});
  };

  StepComparison comparison;
  comparison.extent = ExtentOf(pricer.graph, *span);
  comparison.step = span->step;
  comparison.last_step = span->last_step;
  comparison.mean_gain_ns = replay::RoundNs(pricer.GainOf(after).step_ns);
  // This ends by 25 columns, where even 20 full lanes fit.
  for (int64_t columns = kMaxColumns;; columns /= 2) {
    const LaneBuilder lane({0, length_ns(pricer.recorded)}, columns);
    comparison.recorded = DrawStep(recorded, ranked, length_ns(pricer.recorded), lane);
    comparison.predicted = DrawStep(predicted, ranked, length_ns(after), lane);
    if (BarsIn(comparison.recorded) + BarsIn(comparison.predicted) <= StepComparison::kMaxBars)
      break;
  }
  BarNames names;
  for (StepDrawing* drawing : {&comparison.recorded, &comparison.predicted}) {
    for (DrawnLane& lane : drawing->lanes) {
      for (Bar& bar : lane.bars) bar.name = names.IdOf(NameOfTaskBar(pricer, bar));
    }
  }
  comparison.names = names.Finish();
  return comparison;
}

}  // namespace gpuscope::analysis
