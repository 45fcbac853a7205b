// Finds host_gap: the program's own code on the critical path, by scope and by Python function.
#include <algorithm>
#include <optional>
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
#include "tools/analysis/stalls/stack_samples.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

struct HostStretch {
  uint32_t task;
  int64_t ns;  // of the task, that belongs to the group
};
using HostStretches = std::vector<HostStretch>;

// What tells one piece of host code from another.
struct HostCodeKey {
  uint32_t family = 0;  // of its scope
  uint32_t site = 0;    // of a recorded Python function
  std::pair<uint32_t, uint32_t> sampled_function = {};
  uint32_t line = 0;  // of a call nearby
  bool is_garbage_collection = false;

  auto Tied() const {
    return std::tie(family, site, sampled_function, line, is_garbage_collection);
  }
  bool operator<(const HostCodeKey& other) const { return Tied() < other.Tied(); }
};

// The calls that a stretch of host code follows.
struct Preceding {
  uint32_t stack = 0;  // of the latest that has one
  uint32_t name = 0;   // of the latest kernel
};

struct HostCodeGroup {
  HostStretches stretches;
  double critical_ns = 0;
  uint32_t scope = kNoRow;
  uint32_t frame = kNoRow;  // a Python frame
  uint32_t stack = 0;       // of a call nearby, if there is neither
  bool is_sampled = false;
};

class HostGapFinder {
 public:
  explicit HostGapFinder(StallSearch& search)
      : search_(search),
        trace_(search.trace),
        graph_(search.graph),
        steps_(search.pricer.context.steps) {}

  void Find() {
    if (!trace_.records.stack_samples.empty()) PlaceShortStretches();
    ForEachStretch([&](uint32_t index, const replay::Thread& thread, Preceding preceding) {
      Add(index, thread, preceding);
    });
    ForEachCostliest(search_.pricer, groups_, [&](HostCodeGroup& group) { Propose(group); });
  }

 private:
  using Position = std::tuple<uint32_t, uint32_t, uint32_t>;

  template <class Visitor>
  void ForEachStretch(Visitor visit) const {
    for (const replay::Thread& thread : graph_.threads) {
      Preceding preceding;
      for (uint32_t index = thread.begin; index < thread.end; ++index) {
        const replay::Task& task = graph_.tasks[index];
        if (task.call != kNoRow) {
          const replay::Call& call = graph_.calls[task.call];
          if (call.stack != 0) preceding.stack = call.stack;
          if (call.operations > 0) {
            const uint32_t row = graph_.tasks[call.first_operation].operation;
            preceding.name = trace_.ShapeOf(trace_.records.operations[row]).name;
          }
        }
        if (task.kind == replay::TaskKind::kHostCode && search_.IsOpen(index))
          visit(index, thread, preceding);
      }
    }
  }

  Position PositionOf(const replay::Task& task, Preceding preceding) {
    return {search_.sites.FamilyOf(task.scope), search_.sites.LineOf(preceding.stack),
            preceding.name};
  }

  // Most stretches are shorter than the time between samples. Those that come at the same position
  // in each step pool theirs.
  void PlaceShortStretches() {
    absl::btree_map<Position, StackSampleTally> tallies;
    ForEachStretch([&](uint32_t index, const replay::Thread& /*thread*/, Preceding preceding) {
      const replay::Task& task = graph_.tasks[index];
      if (!OwnSampledPlace(task))
        tallies.try_emplace(PositionOf(task, preceding), trace_.records)
            .first->second.Add(task.thread, task);
    });
    for (const auto& [position, tally] : tallies) pooled_places_[position] = tally.Dominant();
  }

  std::optional<StackSampleTally::Place> OwnSampledPlace(const replay::Task& task) const {
    StackSampleTally tally(trace_.records);
    tally.Add(task.thread, task);
    return tally.Dominant();
  }

  std::optional<StackSampleTally::Place> SampledPlace(const replay::Task& task,
                                                      Preceding preceding) {
    if (trace_.records.stack_samples.empty()) return std::nullopt;
    const auto own = OwnSampledPlace(task);
    return own ? own : pooled_places_[PositionOf(task, preceding)];
  }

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

  void Add(uint32_t index, const replay::Thread& thread, Preceding preceding) {
    const replay::Task& task = graph_.tasks[index];
    int64_t ns = search_.OwnNs(index) - OperatorNs(index, thread);
    if (ns <= 0) return;
    const PythonFrameIndex::Spent spent = search_.frames.Dominant(task.thread, task);
    if (spent.frame != kNoRow) ns = std::min(ns, spent.ns);
    HostCodeKey key;
    // A collection starts at whichever line happens to allocate, so all of them are one group.
    key.is_garbage_collection = IsGarbageCollection(trace_, task.scope);
    if (!key.is_garbage_collection) key.family = search_.sites.FamilyOf(task.scope);
    const auto sampled = key.is_garbage_collection ? std::nullopt : SampledPlace(task, preceding);
    if (spent.frame != kNoRow) {
      key.site = trace_.records.python_frames[spent.frame].site;
    } else if (sampled) {
      key.sampled_function = sampled->function;
    } else if (task.scope == kNoRow) {
      key.line = search_.sites.LineOf(preceding.stack);
    }
    HostCodeGroup& group = groups_[key];
    group.stretches.push_back({index, ns});
    if (search_.pricer.critical[index]) group.critical_ns += task.weight * static_cast<double>(ns);
    group.scope = task.scope;
    group.frame = spent.frame;
    group.is_sampled = sampled.has_value();
    if (key.line != 0) group.stack = preceding.stack;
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

  void PlaceBySamples(const HostStretches& stretches, HostCodeGroup& group,
                      evidence::HostCode& code) const {
    StackSampleTally tally(trace_.records);
    for (const HostStretch& stretch : stretches)
      tally.Add(graph_.tasks[stretch.task].thread, graph_.tasks[stretch.task]);
    if (const std::optional<StackSampleTally::Place> place = tally.Dominant()) {
      group.stack = place->stack;
      code.samples = tally.samples();
      code.samples_at_line = place->samples_at_line;
    }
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
    evidence::HostCode code{times.mean_ns(), !pauses.empty(), group.stack != 0,
                            IsGarbageCollection(trace_, group.scope)};
    if (group.is_sampled) PlaceBySamples(stretches, group, code);
    Finding* const finding = search_.Propose(FindingKind::kHostGap, code, std::move(edit));
    if (finding == nullptr) return;
    finding->count = times.count();
    PlaceTally places(search_.pricer);
    for (const auto& [task, ns] : stretches)
      places.Add(graph_.tasks[task].scope, 0, static_cast<double>(ns));
    finding->scope = model::PathName(trace_.records, trace_.PathOfScope(places.CommonScope(0.75)));
    if (code.is_garbage_collection) finding->scope = "gc";
    finding->stack = group.frame != kNoRow ? search_.frames.Lines(group.frame)
                                           : StackOrScopeLine(trace_, group.stack, group.scope);
  }

  StallSearch& search_;
  const model::Trace& trace_;
  const replay::Graph& graph_;
  const Steps& steps_;
  absl::btree_map<HostCodeKey, HostCodeGroup> groups_;
  absl::btree_map<Position, std::optional<StackSampleTally::Place>> pooled_places_;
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
