#include "tools/analysis/steps/warm_up.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/base/tally.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "tools/analysis/steps/set_up.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// A snapshot that fills its whole window begins after the program has started, so it has no warm-up
// steps.
bool BeginsMidRun(const pb::State& state) {
  const pb::Snapshot& snapshot = state.snapshot();
  return snapshot.window_ns() > 0 && snapshot.time_ns() > state.start_ns() &&
         snapshot.time_ns() - state.start_ns() >= snapshot.window_ns();
}

// The set-up that begins during an interval of host time.
struct SetUpTotal {
  int64_t ns = 0;
  std::optional<WarmUpEvidence> kind;  // the one with the most time
};

SetUpTotal SetUpBetween(const std::vector<SetUp>& set_up, int64_t from_ns, int64_t to_ns) {
  absl::btree_map<WarmUpEvidence, int64_t> by_kind;
  SetUpTotal total;
  for (auto row = absl::c_partition_point(set_up,
                                          [&](const SetUp& one) { return one.start_ns < from_ns; });
       row != set_up.end() && row->start_ns < to_ns; ++row) {
    base::Accumulate(by_kind[row->kind], row->duration_ns);
    base::Accumulate(total.ns, row->duration_ns);
  }
  if (!by_kind.empty()) total.kind = base::KeyOfLargest(by_kind);
  return total;
}

// Decides which steps are warm-up.
class WarmUpSteps {
 public:
  WarmUpSteps(const model::Trace& trace, const Steps& steps, const std::vector<SetUp>& set_up)
      : steps_(steps.all),
        set_up_(set_up),
        gpu_ns_(steps.all.size()),
        gpu_end_ns_(steps.all.size()),
        first_use_(steps.all.size()),
        typical_(steps.phases.size()) {
    std::vector<bool> has_run(trace.records.strings.size());
    for (size_t row = 0; row < trace.records.operations.size(); ++row) {
      const format::Operation& operation = trace.records.operations[row];
      const format::Shape& shape = trace.ShapeOf(operation);
      const bool is_new = model::RunsKernels(shape) && !has_run[shape.name];
      if (is_new) has_run[shape.name] = true;
      const uint32_t step = steps.OfOperation(trace, row);
      if (step == kNoRow) continue;
      base::Accumulate(gpu_ns_[step], operation.duration_ns);
      gpu_end_ns_[step] = std::max(gpu_end_ns_[step], operation.end_ns());
      if (is_new) first_use_[step] = true;
    }
    for (size_t phase = 0; phase < typical_.size(); ++phase) typical_[phase] = TypicalOf(phase);
    for (const SetUp& row : set_up) {
      if (row.kind == WarmUpEvidence::kNamedScope) named_.Add(row);
    }
  }

  // Returns the end of the warm-up that begins with step `first`. Warm-up is at most half of the
  // steps, unless the program names it. A step that is cut off may only seem fast, so it does not
  // end warm-up.
  size_t EndFrom(size_t first, std::optional<WarmUpEvidence>& evidence) const {
    // Frameworks run a few ordinary steps of a phase before they capture its graph.
    constexpr size_t kMaxTrialSteps = 3;
    size_t end = first;
    bool has_settled = false;
    for (size_t i = first; i + 1 < steps_.size(); ++i) {
      const bool is_named = named_.Within(steps_[i].host) > steps_[i].host.duration_ns / 2;
      if (!is_named && i >= steps_.size() / 2) break;
      if (has_settled && steps_[i].phase != steps_[i - 1].phase) break;
      const auto found = is_named ? WarmUpEvidence::kNamedScope : EvidenceFor(i);
      if (found && (!has_settled || found == WarmUpEvidence::kLoading ||
                    found == WarmUpEvidence::kGraphBuild)) {
        if (end == 0 || !evidence) evidence = found;
        end = i + 1;
      } else if (steps_[i].whole) {
        if (i - first >= std::min(kMaxTrialSteps, steps_.size() / 4)) break;
        has_settled = true;
      }
    }
    return end;
  }

 private:
  static constexpr size_t kMaxSamples = 1024;

  // Medians over the later half of a phase's steps.
  struct Typical {
    int64_t ns = 0;
    int64_t gpu_ns = 0;
    int64_t set_up_ns = 0;
    double margin_ns = 0;  // by which a step must exceed `ns` to be clearly slow
  };

  SetUpTotal SetUpOf(size_t step) const {
    const int64_t next_ns = step + 1 < steps_.size() ? steps_[step + 1].host.start_ns : 0;
    return SetUpBetween(set_up_, steps_[step].host.start_ns,
                        std::max(next_ns, steps_[step].host.end_ns()));
  }

  std::optional<Typical> TypicalOf(size_t phase) const {
    std::vector<uint32_t> members;
    for (uint32_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].phase == phase && steps_[i].whole) members.push_back(i);
    }
    if (members.size() < 2) return std::nullopt;
    std::vector<int64_t> times_ns, gpu_ns, set_up_ns;
    for (size_t i = members.size() / 2; i < members.size(); i += members.size() / kMaxSamples + 1) {
      times_ns.push_back(steps_[members[i]].time.duration_ns);
      gpu_ns.push_back(gpu_ns_[members[i]]);
      set_up_ns.push_back(SetUpOf(members[i]).ns);
    }
    const auto median = [](std::vector<int64_t>& ns) {
      return base::Percentile(ns, 50).value_or(0);
    };
    Typical typical{median(times_ns), median(gpu_ns), median(set_up_ns)};
    for (int64_t& ns : times_ns) ns = std::abs(ns - typical.ns);
    typical.margin_ns =
        std::max(static_cast<double>(typical.ns) / 4, 5 * static_cast<double>(median(times_ns)));
    return typical;
  }

  bool Recurs(size_t first, int64_t excess_ns) const {
    for (size_t i = first + 1; i < std::min(steps_.size(), first + kMaxSamples); ++i) {
      const int64_t difference_ns = steps_[i].time.duration_ns - steps_[first].time.duration_ns;
      if (!first_use_[i] && steps_[i].phase == steps_[first].phase &&
          std::abs(difference_ns) < excess_ns / 4)
        return true;
    }
    return false;
  }

  std::optional<WarmUpEvidence> EvidenceFor(size_t i) const {
    const Step& step = steps_[i];
    const SetUpTotal set_up = SetUpOf(i);
    const std::optional<Typical>& typical = typical_[step.phase];
    // With no step like it, only the time of the set-up itself can tell.
    if (!typical) return set_up.ns > step.time.duration_ns / 4 ? set_up.kind : std::nullopt;
    const int64_t excess_ns = step.time.duration_ns - typical->ns;
    if (static_cast<double>(excess_ns) <= typical->margin_ns) return std::nullopt;
    // Time on the GPU is work, such as a longer prompt.
    const bool gpu_was_idle = gpu_ns_[i] - typical->gpu_ns < excess_ns / 2;
    if (set_up.ns / 2 > typical->set_up_ns &&
        (gpu_was_idle || set_up.ns > excess_ns / 10 || set_up.kind == WarmUpEvidence::kLoading)) {
      return set_up.kind;
    }
    // Libraries load and compile on first use, mostly with no CUDA call to show for it. That is not
    // the cause if the delay follows the step's GPU work, or recurs in a step with nothing new.
    const bool delays_work = gpu_end_ns_[i] - step.time.start_ns - typical->ns > excess_ns / 4;
    if (first_use_[i] && gpu_was_idle && delays_work && !Recurs(i, excess_ns))
      return WarmUpEvidence::kFirstUse;
    return std::nullopt;
  }

  const std::vector<Step>& steps_;
  const std::vector<SetUp>& set_up_;
  std::vector<int64_t> gpu_ns_, gpu_end_ns_;     // by step
  std::vector<bool> first_use_;                  // by step: it runs a kernel for the first time
  std::vector<std::optional<Typical>> typical_;  // by phase
  model::IntervalSet named_;                     // the scopes that are named as warm-up
};

// The outermost scope around `scope` that ends before the first step.
uint32_t ScopeBeforeSteps(const model::Trace& trace, uint32_t scope, int64_t steps_from_ns) {
  uint32_t outermost = kNoRow;
  for (; scope != kNoRow && trace.records.scopes[scope].end_ns() <= steps_from_ns;
       scope = trace.scope_parent[scope]) {
    if (trace.records.sites[trace.records.scopes[scope].site].role == pb::SITE_USER)
      outermost = scope;
  }
  return outermost;
}

// Kernels before the first step are a phase of their own if they take 2% of all GPU time, and
// little set-up follows them.
void FindPrologue(const model::Trace& trace, const std::vector<SetUp>& set_up, Steps& steps) {
  const format::Records& records = trace.records;
  const int64_t to_ns = steps.all[0].host.start_ns;
  model::IntervalSet set_up_time;
  int64_t named_end_ns = 0;
  for (const SetUp& row : set_up) {
    if (row.start_ns >= to_ns) break;
    set_up_time.Add(row);
    if (row.kind == WarmUpEvidence::kNamedScope)
      named_end_ns = std::max(named_end_ns, row.end_ns());
  }
  const int64_t end_ns = steps.all[0].time.start_ns;
  int64_t from_ns = to_ns, total_ns = 0, work_ns = 0;
  uint32_t longest = kNoRow;
  for (uint32_t row = 0; row < records.operations.size(); ++row) {
    const format::Operation& operation = records.operations[row];
    const uint32_t call = trace.operation_call[row];
    if (call == kNoRow || !model::RunsKernels(trace.ShapeOf(operation))) continue;
    base::Accumulate(total_ns, operation.duration_ns);
    const int64_t launch_ns = records.calls[call].start_ns;
    if (steps.call_step[call] != kNoRow || launch_ns < named_end_ns || launch_ns >= to_ns) continue;
    if (set_up_time.Within({launch_ns, to_ns - launch_ns}) > (end_ns - launch_ns) / 10) continue;
    from_ns = std::min(from_ns, launch_ns);
    base::Accumulate(work_ns, operation.duration_ns);
    if (longest == kNoRow || operation.duration_ns > records.operations[longest].duration_ns)
      longest = row;
  }
  if (longest == kNoRow || work_ns <= total_ns / 50) return;
  steps.prologue = {from_ns, end_ns - from_ns};
  const uint32_t scope = ScopeBeforeSteps(trace, trace.ScopeOf(longest), to_ns);
  steps.prologue_name =
      scope == kNoRow ? model::OperationName(records, trace.ShapeOf(records.operations[longest]))
                      : model::PathName(records, trace.scope_path[scope]);
}

// Where warm-up may end in a trace with no steps: at the start of the last kernel that has a new
// name, among the first 60% of the kernels. That counts only if kernels then run at over twice the
// earlier rate. Otherwise the result is the start of the first operation.
int64_t EndOfNewKernelsNs(const model::Trace& trace) {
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

// The first step of the phase with the most steps.
size_t StartOfMainPhase(const Steps& steps) {
  absl::btree_map<uint8_t, size_t> counts;
  for (const Step& step : steps.all) ++counts[step.phase];
  const uint8_t main = base::KeyOfLargest(counts);
  return absl::c_find_if(steps.all, [&](const Step& step) { return step.phase == main; }) -
         steps.all.begin();
}

// A run warms up at its start. If a short phase comes first, such as a prompt, the main phase may
// warm up too, as by capturing a graph. Whatever loads later than that holds up a running program.
void MarkWarmUpSteps(const model::Trace& trace, const std::vector<SetUp>& set_up, Steps& steps) {
  const WarmUpSteps finder(trace, steps, set_up);
  const auto mark_from = [&](size_t first) {
    const size_t end = finder.EndFrom(first, steps.warm_up_evidence);
    for (size_t i = first; i < end; ++i) steps.all[i].warm_up = true;
    return end;
  };
  const size_t end = mark_from(0);
  if (const size_t main = StartOfMainPhase(steps); main > end && main <= steps.all.size() / 4)
    mark_from(main);
}

void FindSteadyTimeWithoutSteps(const model::Trace& trace, const std::vector<SetUp>& set_up,
                                Steps& steps) {
  const int64_t first_ns = trace.records.operations.front().start_ns;
  const int64_t split_ns = EndOfNewKernelsNs(trace);
  if (split_ns > first_ns) steps.warm_up_evidence = SetUpBetween(set_up, 0, split_ns).kind;
  // With no warm-up, start at 0 to take in the launch calls, which precede the first operation.
  steps.steady_from_ns = steps.warm_up_evidence ? split_ns : 0;
  steps.steady_ns = steps.steady_to_ns - std::max(steps.steady_from_ns, first_ns);
}

}  // namespace

void FindSteadyTime(const model::Trace& trace, Steps& steps) {
  if (steps.all.empty() && trace.records.operations.empty()) return;
  int64_t end_ns = 0;
  for (const format::Operation& operation : trace.records.operations)
    end_ns = std::max(end_ns, operation.end_ns());
  for (const Step& step : steps.all) end_ns = std::max(end_ns, step.time.end_ns());
  steps.steady_to_ns = end_ns;
  const std::vector<SetUp> set_up = ListSetUp(trace);
  if (steps.all.empty()) return FindSteadyTimeWithoutSteps(trace, set_up, steps);

  if (!BeginsMidRun(trace.state)) {
    steps.warm_up_evidence = SetUpBetween(set_up, 0, steps.all[0].host.start_ns).kind;
    MarkWarmUpSteps(trace, set_up, steps);
    FindPrologue(trace, set_up, steps);
  }
  const bool has_prologue = steps.prologue.duration_ns > 0;
  const auto first =
      has_prologue ? steps.all.begin()
                   : absl::c_find_if(steps.all, [](const Step& step) { return !step.warm_up; });
  const format::Interval span{first->time.start_ns, end_ns - first->time.start_ns};
  steps.steady_from_ns = has_prologue ? steps.prologue.start_ns : first->host.start_ns;
  steps.steady_ns = span.duration_ns - steps.waiting.Within(span) + steps.prologue.duration_ns;
  // With no marks and no sign of a start, what ran before the first step is the end of an earlier
  // one.
  if (!steps.origin.IsMarked() && !steps.warm_up_evidence) {
    steps.steady_from_ns = 0;
    const int64_t from_ns = has_prologue ? steps.prologue.start_ns : span.start_ns;
    steps.steady_ns += std::max(from_ns - trace.records.operations.front().start_ns, int64_t{0});
  }
  // The last step is never warm-up.
  for (auto step = first; step != steps.all.end(); ++step) {
    if (!step->warm_up) continue;
    steps.late_warm_up.Add(
        {step->host.start_ns, std::next(step)->host.start_ns - step->host.start_ns});
    steps.steady_ns -= std::min(step->time.duration_ns, steps.steady_ns);
  }
}

}  // namespace gpuscope::analysis
