// Finds host_gap: the program's own code on the critical path, by scope and by Python function.
#include <algorithm>
#include <tuple>
#include <utility>

#include "core/base/tally.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/intervals.h"
#include "tools/analysis/prediction/edits.h"
#include "tools/analysis/stalls/places.h"
#include "tools/analysis/stalls/python_frames.h"
#include "tools/analysis/stalls/search.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

struct HostStretch {
  uint32_t task;
  int64_t ns;  // of the task, that belongs to the group
};
using HostStretches = std::vector<HostStretch>;

struct HostCodeGroup {
  HostStretches stretches;
  double critical_ns = 0;
  uint32_t scope = kNoRow;
  uint32_t frame = kNoRow;  // a Python frame
  uint32_t stack = 0;       // of a call nearby, if there is neither
};

class HostGapFinder {
 public:
  explicit HostGapFinder(StallSearch& search)
      : search_(search),
        trace_(search.trace),
        graph_(search.graph),
        steps_(search.pricer.context.steps) {}

  void Find() {
    for (const replay::Thread& thread : graph_.threads) {
      uint32_t stack = 0;
      for (uint32_t index = thread.begin; index < thread.end; ++index) {
        const replay::Task& task = graph_.tasks[index];
        if (task.call != kNoRow && graph_.calls[task.call].stack != 0)
          stack = graph_.calls[task.call].stack;
        if (task.kind == replay::TaskKind::kHostCode && search_.IsOpen(index))
          Add(index, thread, stack);
      }
    }
    ForEachCostliest(search_.pricer, groups_, [&](HostCodeGroup& group) { Propose(group); });
  }

 private:
  // The time that a framework spends around the CUDA calls of an operator is not the program's.
  int64_t OperatorNs(uint32_t index, const replay::Thread& thread) const {
    const replay::Task& task = graph_.tasks[index];
    int64_t ns = 0;
    for (const int direction : {-1, 1}) {
      uint32_t other = index + direction;
      // Steps that are not marked begin between a call and its host code.
      while (other >= thread.begin && other < thread.end &&
             graph_.tasks[other].kind == replay::TaskKind::kJoin)
        other += direction;
      if (other < thread.begin || other >= thread.end || graph_.tasks[other].call == kNoRow)
        continue;
      const uint32_t scope =
          OutermostOperator(trace_, graph_.calls[graph_.tasks[other].call].scope);
      const int64_t inside_ns = scope == kNoRow ? 0 : OverlapNs(task, trace_.records.scopes[scope]);
      if (inside_ns <= kMaxDispatchNs) ns += inside_ns;
    }
    return ns;
  }

  void Add(uint32_t index, const replay::Thread& thread, uint32_t nearest_stack) {
    const replay::Task& task = graph_.tasks[index];
    int64_t ns = search_.OwnNs(index) - OperatorNs(index, thread);
    if (ns <= 0) return;
    const PythonFrameIndex::Spent spent = search_.frames.Dominant(task.thread, task);
    if (spent.frame != kNoRow) ns = std::min(ns, spent.ns);
    const uint32_t site =
        spent.frame == kNoRow ? 0 : trace_.records.python_frames[spent.frame].site;
    const uint32_t line =
        site == 0 && task.scope == kNoRow ? search_.sites.LineOf(nearest_stack) : 0;
    HostCodeGroup& group = groups_[{search_.sites.FamilyOf(task.scope), site, line}];
    group.stretches.push_back({index, ns});
    if (search_.pricer.critical[index]) group.critical_ns += task.weight * static_cast<double>(ns);
    group.scope = task.scope;
    group.frame = spent.frame;
    if (line != 0) group.stack = nearest_stack;
  }

  size_t StepOf(const HostStretch& stretch) const {
    const int64_t time_ns = graph_.tasks[stretch.task].start_ns;
    return absl::c_partition_point(
               steps_.all, [&](const Step& step) { return step.host.start_ns <= time_ns; }) -
           steps_.all.begin();
  }

  // If over half of the group's time is in a few steps that take far longer than the others,
  // returns the longest stretch of each such step, with the time beyond the usual.
  HostStretches Pauses(const HostStretches& stretches) const {
    struct InStep {
      int64_t ns = 0;
      HostStretch longest{0, 0};
    };
    absl::btree_map<size_t, InStep> by_step;
    int64_t total_ns = 0, paused_ns = 0;
    for (const HostStretch& stretch : stretches) {
      InStep& step = by_step[StepOf(stretch)];
      base::Accumulate(step.ns, stretch.ns);
      base::Accumulate(total_ns, stretch.ns);
      if (stretch.ns > step.longest.ns) step.longest = stretch;
    }
    std::vector<int64_t> times_ns(std::max(by_step.size(), graph_.spans.size()));
    absl::c_transform(by_step, times_ns.begin(), [](const auto& entry) { return entry.second.ns; });
    const int64_t usual_ns = base::Percentile(times_ns, 50).value_or(0);
    HostStretches pauses;
    for (const auto& [index, step] : by_step) {
      const int64_t excess_ns = std::min(step.ns - usual_ns, step.longest.ns);
      if (excess_ns / 2 <= usual_ns || excess_ns < kMaxDispatchNs) continue;
      pauses.push_back({step.longest.task, excess_ns});
      base::Accumulate(paused_ns, excess_ns);
    }
    return paused_ns > total_ns / 2 && !steps_.origin.may_be_layers ? pauses : HostStretches();
  }

  void Propose(HostCodeGroup& group) {
    // Outside a loop that the program marks, a single pause is just the program moving to its next
    // phase. And if the settings left calls out, it may be one slow call.
    if (!steps_.origin.IsMarked() || model::LeftOut(trace_.state, base::Detail::kOtherCalls))
      DropOneOffs(search_, group.stretches);
    const HostStretches pauses = Pauses(group.stretches);
    const HostStretches& stretches = pauses.empty() ? group.stretches : pauses;
    int64_t longest_ns = 0;
    for (const HostStretch& stretch : stretches) longest_ns = std::max(longest_ns, stretch.ns);
    replay::Edit edit;
    WeightedTally times;
    for (const auto& [task, ns] : stretches) {
      edit.Shorten(graph_, task, ns);
      if (!pauses.empty()) search_.interrupted_ns[task] += ns;
      // The few instructions around a call are no occurrences of their own.
      if (pauses.empty() && ns < std::min(longest_ns / 100, kMaxDispatchNs / 10)) continue;
      times.Add(graph_.tasks[task], ns);
    }
    // Gaps of a few microseconds are the cost of making calls, and a few brief ones are noise.
    if (times.mean_ns() < (times.count() < 8 ? 100'000 : 20'000)) return;
    Finding* const finding = search_.Propose(
        FindingKind::kHostGap,
        evidence::HostCode{times.mean_ns(), !pauses.empty(), group.stack != 0}, std::move(edit));
    if (finding == nullptr) return;
    finding->count = times.count();
    PlaceTally places(search_.pricer);
    for (const auto& [task, ns] : stretches)
      places.Add(graph_.tasks[task].scope, 0, static_cast<double>(ns));
    finding->scope = model::PathName(trace_.records, trace_.PathOfScope(places.CommonScope(0.75)));
    finding->stack = group.frame != kNoRow ? search_.frames.Lines(group.frame)
                                           : StackOrScopeLine(trace_, group.stack, group.scope);
  }

  StallSearch& search_;
  const model::Trace& trace_;
  const replay::Graph& graph_;
  const Steps& steps_;
  absl::btree_map<std::tuple<uint32_t, uint32_t, uint32_t>, HostCodeGroup>
      groups_;  // by path, site and line
};

}  // namespace

void FindHostGaps(StallSearch& search) {
  double critical_ns = 0;
  for (uint32_t index = 0; index < search.graph.tasks.size(); ++index) {
    const replay::Task& task = search.graph.tasks[index];
    if (task.kind == replay::TaskKind::kHostCode && search.pricer.critical[index] &&
        search.IsOpen(index))
      critical_ns += task.weight * static_cast<double>(task.duration_ns);
  }
  if (search.pricer.ShareOf(critical_ns) >= kMinGainShare * 3 / 4) HostGapFinder(search).Find();
}

}  // namespace gpuscope::analysis
