#include "tools/analysis/steps/tiling.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/tally.h"
#include "core/model/attribution.h"
#include "core/model/call_classifier.h"
#include "core/model/search.h"
#include "core/model/sorting.h"
#include "tools/analysis/lost_records.h"
#include "tools/analysis/steps/no_work.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;
using StepLane = std::vector<uint32_t>;  // positions in Steps::all of steps that follow each other
using LanesByThread = absl::flat_hash_map<uint32_t, StepLane>;

// The median time on the host from the end of one step's mark to the start of the next.
int64_t HostGapNs(const std::vector<Step>& steps, const StepLane& lane) {
  std::vector<int64_t> gaps_ns;
  for (size_t i = 1; i < lane.size(); ++i) {
    gaps_ns.push_back(steps[lane[i]].host.start_ns - steps[lane[i - 1]].host.end_ns());
  }
  return std::max(base::Percentile(gaps_ns, 50).value_or(0), int64_t{0});
}

// The steps that one thread's calls can belong to.
struct CallLane {
  CallLane(const model::Trace& trace, const std::vector<Step>& steps, const StepLane& lane)
      : positions(&lane) {
    const Step& last = steps[lane.back()];
    if (last.scope == kNoRow || trace.records.scopes[last.scope].state != pb::SCOPE_OPEN)
      end_ns = last.host.end_ns() +
               std::min(HostGapNs(steps, lane), format::kMaxTimeNs - last.host.end_ns());
  }

  const StepLane* positions;
  int64_t end_ns = INT64_MAX;  // when a step after the last would have begun
};

// By call: the step that began last before the middle of the call, on the thread for which the call
// was made. A thread with no steps of its own, such as a launcher that a scheduler feeds, uses the
// steps of all threads.
std::vector<uint32_t> AssignCalls(const model::Trace& trace, const std::vector<Step>& steps,
                                  const LanesByThread& by_thread, const StepLane& all) {
  const std::vector<format::Call>& calls = trace.records.calls;
  std::vector<uint32_t> call_step(calls.size(), kNoRow);
  if (steps.empty()) return call_step;
  const CallLane shared(trace, steps, all);
  absl::flat_hash_map<uint32_t, CallLane> lanes;
  for (const auto& [thread, lane] : by_thread) lanes.try_emplace(thread, trace, steps, lane);
  size_t next = 0;
  for (uint32_t call = 0; call < calls.size(); ++call) {
    const auto own = lanes.find(trace.CallerOf(call));
    const CallLane& lane = own == lanes.end() ? shared : own->second;
    const int64_t middle_ns = model::MiddleNs(calls[call]);
    if (middle_ns >= lane.end_ns) continue;
    next = model::PartitionPointFrom(
        *lane.positions, next, [&](uint32_t i) { return steps[i].host.start_ns <= middle_ns; });
    if (next > 0) call_step[call] = (*lane.positions)[next - 1];
  }
  return call_step;
}

struct GpuTimes {
  // The end of the operations ahead of the step's on its streams that were launched before the
  // first step, or whose launch is not in the trace.
  int64_t queue_end_ns = 0;
  int64_t start_ns = INT64_MAX;  // of the step's own operations
  int64_t end_ns = 0;
};

std::vector<GpuTimes> FindGpuTimes(const model::Trace& trace, const Steps& steps) {
  std::vector<GpuTimes> times(steps.all.size());
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, int64_t> earlier_work_end_ns;  // by stream
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Operation& operation = trace.records.operations[row];
    const format::Shape& shape = trace.ShapeOf(operation);
    int64_t& earlier_ns = earlier_work_end_ns[{shape.context, shape.stream}];
    const uint32_t call = trace.operation_call[row];
    if (const uint32_t step = steps.OfOperation(trace, row); step != kNoRow) {
      times[step].start_ns = std::min(times[step].start_ns, operation.start_ns);
      times[step].end_ns = std::max(times[step].end_ns, operation.end_ns());
      times[step].queue_end_ns = std::max(times[step].queue_end_ns, std::exchange(earlier_ns, 0));
    } else if (call == kNoRow || trace.records.calls[call].start_ns < steps.all[0].host.start_ns) {
      earlier_ns = operation.end_ns();
    }
  }
  return times;
}

// Whether the steps of different threads follow each other, as in a pool that serves one request at
// a time. They then form one loop, and not one for each thread.
bool ThreadsTakeTurns(const std::vector<Step>& steps, const std::vector<GpuTimes>& gpu) {
  size_t changes = 0, overlaps = 0;
  for (size_t i = 1; i < steps.size(); ++i) {
    if (steps[i].thread == steps[i - 1].thread) continue;
    ++changes;
    const int64_t end_ns = std::max(steps[i - 1].host.end_ns(), gpu[i - 1].end_ns);
    overlaps += steps[i].host.start_ns < end_ns ? 1 : 0;
  }
  return overlaps <= changes / 10;
}

class LaneTimer {
 public:
  LaneTimer(const model::Trace& trace, const std::vector<GpuTimes>& gpu, Steps& steps)
      : gpu_(gpu), steps_(steps), no_work_(TimeWithNoWork(trace, steps)) {}

  // The first step has no previous step, so it starts after the work that was already queued.
  void Time(const StepLane& lane) {
    const GpuTimes& first = gpu_[lane[0]];
    int64_t start_ns = std::max(steps_.all[lane[0]].host.start_ns, first.queue_end_ns);
    for (size_t i = 0; i < lane.size(); ++i) {
      Step& step = steps_.all[lane[i]];
      const int64_t gpu_end_ns = gpu_[lane[i]].end_ns;
      const int64_t own_end_ns = std::max(step.host.end_ns(), gpu_end_ns);
      if (i == 0) start_ns = std::min(start_ns, own_end_ns);
      if (i + 1 == lane.size()) {
        step.time = {start_ns, std::max(own_end_ns, start_ns) - start_ns};
        step.lacks_gap |= !begins_with_gap_ && lane.size() > 1;
        break;
      }
      const Step& next = steps_.all[lane[i + 1]];
      const int64_t end_ns = std::max({next.host.start_ns, gpu_end_ns, start_ns});
      const int64_t resume_ns = gpu_[lane[i + 1]].end_ns == 0 ? end_ns : gpu_[lane[i + 1]].start_ns;
      const format::Interval waiting =
          WaitingBetween(std::max(gpu_end_ns, start_ns), own_end_ns, resume_ns);
      if (waiting.duration_ns > 0) {
        step.time = {start_ns, waiting.start_ns - start_ns};
        start_ns = waiting.end_ns();
        waits_.push_back(waiting);
        continue;
      }
      step.time = {start_ns, end_ns - start_ns};
      start_ns = end_ns;
      gaps_ns_.push_back(std::max(end_ns - own_end_ns, int64_t{0}));
    }
  }

  void Finish() && {
    if (!begins_with_gap_) steps_.typical_gap_ns = base::Percentile(gaps_ns_, 50).value_or(0);
    steps_.waiting = model::IntervalSet(std::move(waits_));
  }

 private:
  // The time with no work between one step's GPU work and the next step's. If it begins soon after
  // the earlier step's own end, it is taken to begin there.
  format::Interval WaitingBetween(int64_t from_ns, int64_t own_end_ns, int64_t to_ns) const {
    const std::vector<format::Interval>& runs = no_work_.runs();
    const auto run =
        absl::c_partition_point(runs, [&](const auto& row) { return row.end_ns() <= from_ns; });
    if (from_ns >= to_ns || run == runs.end() || run->start_ns >= to_ns) return {};
    const auto last = std::prev(
        absl::c_partition_point(runs, [&](const auto& row) { return row.start_ns < to_ns; }));
    const int64_t end_ns = std::min(last->end_ns(), to_ns);
    int64_t start_ns = std::max(run->start_ns, from_ns);
    if (start_ns - own_end_ns < (end_ns - start_ns) / 10)
      start_ns = std::max(std::min(start_ns, own_end_ns), from_ns);
    return {start_ns, end_ns - start_ns};
  }

  const std::vector<GpuTimes>& gpu_;
  Steps& steps_;
  const model::IntervalSet no_work_;
  const bool begins_with_gap_ = steps_.all[0].lacks_gap;
  std::vector<int64_t> gaps_ns_;
  std::vector<format::Interval> waits_;
};

// Recording may end before the last launches have run. A step is not whole if it launches kernels
// after the last call of that thread that has an operation in the trace.
void MarkStepsCutOff(const model::Trace& trace, Steps& steps) {
  const std::vector<format::Call>& calls = trace.records.calls;
  std::vector<bool> ran(calls.size());
  for (const uint32_t call : trace.operation_call) {
    if (call != kNoRow) ran[call] = true;
  }
  model::CallClassifier classifier(trace.records);
  bool trailing = false;
  for (size_t row = calls.size(); row-- > 0;) {
    trailing |= row + 1 == calls.size() || calls[row].thread != calls[row + 1].thread;
    trailing &= !ran[row];
    if (trailing && steps.call_step[row] != kNoRow &&
        classifier.Classify(calls[row]).Has(cuda_api::kQueuesKernels)) {
      steps.all[steps.call_step[row]].whole = false;
    }
  }
}

// At either end of a snapshot, scopes may be present while their calls are missing. A step that
// lies entirely before the first call or after the last is therefore not whole.
void MarkStepsBeyondCalls(const model::Trace& trace, Steps& steps) {
  if (!trace.state.has_snapshot() || trace.records.calls.empty()) return;
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = 0;
  for (const format::Call& call : trace.records.calls) {
    first_ns = std::min(first_ns, call.start_ns);
    last_ns = std::max(last_ns, call.end_ns());
  }
  for (Step& step : steps.all) {
    if (step.host.end_ns() < first_ns || step.host.start_ns > last_ns) step.whole = false;
  }
}

// A step that lost GPU work may seem too short, and the next one, which queued behind that work,
// too long. One that lost the scopes after it may be several.
void MarkStepsWithLosses(const model::Trace& trace, Steps& steps) {
  std::vector<format::Interval> gpu_losses, all_losses;
  for (const format::Loss& loss : trace.records.losses) {
    all_losses.push_back({loss.start_ns, std::max(loss.duration_ns, int64_t{1})});
    if (HidesGpuWork(trace.records.strings[loss.reason])) gpu_losses.push_back(all_losses.back());
  }
  if (all_losses.empty()) return;
  if (!steps.origin.IsMarked() || !LostHostRecords(trace)) all_losses.clear();
  const model::IntervalSet lost_work(std::move(gpu_losses)), lost_scopes(std::move(all_losses));
  bool follows_loss = false;
  for (Step& step : steps.all) {
    const int64_t end_ns = std::max(step.time.end_ns(), step.host.end_ns());
    const bool lost = lost_work.Within({step.host.start_ns, end_ns - step.host.start_ns}) > 0;
    step.whole &= !std::exchange(follows_loss, lost) && !lost &&
                  lost_scopes.Within({step.host.end_ns(), end_ns - step.host.end_ns()}) == 0;
  }
}

}  // namespace

void TileSteps(const model::Trace& trace, Steps& steps) {
  model::SortRows(steps.all,
                  [](const Step& a, const Step& b) { return a.host.start_ns < b.host.start_ns; });
  StepLane all(steps.all.size());
  absl::c_iota(all, 0);
  LanesByThread by_thread;
  for (const uint32_t step : all) by_thread[steps.all[step].thread].push_back(step);
  steps.call_step = AssignCalls(trace, steps.all, by_thread, all);
  if (all.empty()) return;
  const std::vector<GpuTimes> gpu = FindGpuTimes(trace, steps);
  LaneTimer timer(trace, gpu, steps);
  steps.threads_take_turns = ThreadsTakeTurns(steps.all, gpu);
  if (steps.threads_take_turns) {
    timer.Time(all);
  } else {
    for (const auto& [thread, lane] : by_thread) timer.Time(lane);
  }
  std::move(timer).Finish();
  MarkStepsCutOff(trace, steps);
  MarkStepsBeyondCalls(trace, steps);
  MarkStepsWithLosses(trace, steps);
}

}  // namespace gpuscope::analysis
