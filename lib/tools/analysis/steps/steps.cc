#include "tools/analysis/steps/steps.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "core/base/tally.h"
#include "core/model/call_classifier.h"
#include "core/model/left_out.h"
#include "core/model/search.h"
#include "tools/analysis/steps/choice.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

const format::Scope& ScopeOf(const model::Trace& trace, const Step& step) {
  return trace.records.scopes[step.scope];
}

// By call: the step that is open on its thread at the middle of the call. A thread with no steps of
// its own, such as that of PyTorch's backward pass, uses the step that began last on any thread, if
// that step is still open.
std::vector<uint32_t> AssignCalls(const model::Trace& trace, const std::vector<Step>& steps) {
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> by_thread;
  std::vector<uint32_t> all_steps;
  for (uint32_t i = 0; i < steps.size(); ++i) {
    by_thread[ScopeOf(trace, steps[i]).thread].push_back(i);
    all_steps.push_back(i);
  }
  std::vector<uint32_t> call_step;
  call_step.reserve(trace.records.calls.size());
  size_t next = 0;
  for (const format::Call& call : trace.records.calls) {
    const auto own = by_thread.find(call.thread);
    const std::vector<uint32_t>& candidates = own == by_thread.end() ? all_steps : own->second;
    const int64_t middle_ns = call.start_ns + call.duration_ns / 2;
    next = model::PartitionPointFrom(candidates, next, [&](uint32_t i) {
      return ScopeOf(trace, steps[i]).start_ns <= middle_ns;
    });
    uint32_t step = next == 0 ? kNoRow : candidates[next - 1];
    if (step != kNoRow) {
      const format::Scope& scope = ScopeOf(trace, steps[step]);
      if (scope.state != pb::SCOPE_OPEN && middle_ns >= scope.end_ns()) step = kNoRow;
    }
    call_step.push_back(step);
  }
  return call_step;
}

struct GpuTimes {
  // The end of the operations ahead of the step's on its streams that were launched before the
  // first step, or whose launch is not in the trace.
  int64_t queue_end_ns = 0;
  int64_t end_ns = 0;  // of the step's own operations
};

std::vector<GpuTimes> FindGpuTimes(const model::Trace& trace, const Steps& steps) {
  std::vector<GpuTimes> times(steps.all.size());
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, int64_t> earlier_work_end_ns;  // by stream
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Operation& operation = trace.records.operations[row];
    const format::Shape& shape = trace.ShapeOf(operation);
    int64_t& earlier_ns = earlier_work_end_ns[{shape.context, shape.stream}];
    const uint32_t call = trace.operation_call[row];
    if (const uint32_t step = call == kNoRow ? kNoRow : steps.call_step[call]; step != kNoRow) {
      times[step].end_ns = std::max(times[step].end_ns, operation.end_ns());
      times[step].queue_end_ns = std::max(times[step].queue_end_ns, std::exchange(earlier_ns, 0));
    } else if (call == kNoRow ||
               trace.records.calls[call].start_ns < ScopeOf(trace, steps.all[0]).start_ns) {
      earlier_ns = operation.end_ns();
    }
  }
  return times;
}

// A thread's first step has no previous step, so it starts after the work that was already queued.
void TimeSteps(const model::Trace& trace, Steps& steps) {
  const std::vector<GpuTimes> gpu = FindGpuTimes(trace, steps);
  absl::flat_hash_map<uint32_t, int64_t> previous_end_ns;  // by thread
  for (size_t i = 0; i < steps.all.size(); ++i) {
    const format::Scope& scope = ScopeOf(trace, steps.all[i]);
    int64_t& previous_ns =
        previous_end_ns.try_emplace(scope.thread, gpu[i].queue_end_ns).first->second;
    const int64_t end_ns = std::max(scope.end_ns(), gpu[i].end_ns);
    const int64_t start_ns = std::min(std::max(scope.start_ns, previous_ns), end_ns);
    steps.all[i].time = {start_ns, end_ns - start_ns};
    steps.all[i].whole = trace.IsWhole(scope);
    previous_ns = std::max(previous_ns, gpu[i].end_ns);
  }
}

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
    const format::Scope& scope = ScopeOf(trace, step);
    if (scope.end_ns() < first_ns || scope.start_ns > last_ns) step.whole = false;
  }
}

// A snapshot that fills its whole window begins after the program has started, so it has no warm-up
// steps.
bool BeginsMidRun(const pb::State& state) {
  const pb::Snapshot& snapshot = state.snapshot();
  return snapshot.window_ns() > 0 && snapshot.time_ns() > state.start_ns() &&
         snapshot.time_ns() - state.start_ns() >= snapshot.window_ns();
}

// Warm-up is the leading steps that are clearly slow, up to half of all steps. A step is clearly
// slow if it exceeds the median of the later half both by 25% and by five median absolute
// deviations. Of 90, 40, 21, 20, 20, 21, 20 and 20 ms, the first two are warm-up.
// A step that is cut off may only seem fast, so it does not end warm-up.
size_t CountWarmUpSteps(const std::vector<Step>& steps) {
  std::vector<int64_t> later_ns;
  for (size_t i = steps.size() / 2; i < steps.size(); ++i) {
    if (steps[i].whole) later_ns.push_back(steps[i].time.duration_ns);
  }
  if (later_ns.empty()) return 0;
  const int64_t median_ns = base::Percentile(later_ns, 50).value_or(0);
  for (int64_t& ns : later_ns) ns = std::abs(ns - median_ns);
  const auto margin_ns =
      std::max(static_cast<double>(median_ns) / 4,
               5 * static_cast<double>(base::Percentile(later_ns, 50).value_or(0)));
  size_t count = 0;
  for (size_t i = 0; i < steps.size() / 2; ++i) {
    if (static_cast<double>(steps[i].time.duration_ns - median_ns) > margin_ns) {
      count = i + 1;
    } else if (steps[i].whole) {
      break;
    }
  }
  return count;
}

// The end of warm-up in a trace with no steps: the start of the last kernel that has a new name,
// among the first 60% of the kernels. That counts only if kernels then run at over twice the
// earlier rate. Otherwise there is no warm-up, and the result is the start of the first operation.
int64_t WarmUpEndWithoutSteps(const model::Trace& trace) {
  std::vector<const format::Operation*> kernels;
  for (const format::Operation& operation : trace.records.operations) {
    if (model::RunsKernels(trace.ShapeOf(operation))) kernels.push_back(&operation);
  }
  const int64_t first_ns = trace.records.operations.front().start_ns;
  if (kernels.empty()) return first_ns;
  absl::flat_hash_set<uint32_t> seen;
  size_t last_new = 0;
  for (size_t i = 0; i <= kernels.size() * 3 / 5; ++i) {
    if (seen.insert(trace.ShapeOf(*kernels[i]).name).second) last_new = i;
  }
  const auto mean_interval_ns = [](int64_t ns, size_t count) {
    return static_cast<double>(ns) / static_cast<double>(count);
  };
  const int64_t split_ns = kernels[last_new]->start_ns;
  const bool speeds_up =
      mean_interval_ns(split_ns - first_ns, last_new + 1) >
      2 * mean_interval_ns(kernels.back()->end_ns() - split_ns, kernels.size() - last_new);
  return speeds_up ? split_ns : first_ns;
}

}  // namespace

Steps FindSteps(const model::Trace& trace, absl::string_view name) {
  const format::Records& records = trace.records;
  Steps steps;
  for (const uint32_t row : ChooseStepScopes(trace, name)) steps.all.emplace_back().scope = row;
  absl::c_stable_sort(steps.all, [&](const Step& a, const Step& b) {
    return ScopeOf(trace, a).start_ns < ScopeOf(trace, b).start_ns;
  });
  steps.call_step = AssignCalls(trace, steps.all);
  int64_t end_ns = 0;
  for (const format::Operation& operation : records.operations) {
    end_ns = std::max(end_ns, operation.end_ns());
  }
  if (!steps.all.empty()) {
    const uint32_t path = trace.scope_path[steps.all[0].scope];
    const absl::string_view chosen = records.strings[records.paths[path].name];
    steps.name = std::string(
        name.empty() && absl::StartsWith(chosen, "ProfilerStep") ? "ProfilerStep" : chosen);
    TimeSteps(trace, steps);
    MarkStepsCutOff(trace, steps);
    MarkStepsBeyondCalls(trace, steps);
    const size_t warm_up = BeginsMidRun(trace.state) ? 0 : CountWarmUpSteps(steps.all);
    for (size_t i = 0; i < warm_up; ++i) steps.all[i].warm_up = true;
    for (const Step& step : steps.all) end_ns = std::max(end_ns, step.time.end_ns());
    steps.steady_from_ns = ScopeOf(trace, steps.all[warm_up]).start_ns;
    steps.steady_ns = end_ns - steps.all[warm_up].time.start_ns;
  } else if (!records.operations.empty()) {
    const int64_t from_ns = WarmUpEndWithoutSteps(trace);
    steps.steady_ns = end_ns - from_ns;
    // With no warm-up, start at 0 to take in the launch calls, which precede the first operation.
    steps.steady_from_ns = from_ns == records.operations.front().start_ns ? 0 : from_ns;
  } else {
    return steps;
  }
  steps.steady_to_ns = end_ns;
  return steps;
}

}  // namespace gpuscope::analysis
