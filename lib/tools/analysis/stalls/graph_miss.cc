// Finds graph_miss: steps that launch one by one the kernels that other steps replay as a graph.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/btree_set.h"
#include "core/base/tally.h"
#include "core/model/name_kinds.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/prediction/edits.h"
#include "tools/analysis/stalls/search.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// Looks for an argument whose values tell the misses from the hits: best of all by a limit.
void NameMissingValues(const StepExplainer& explainer, evidence::MissedGraphs& missed) {
  for (const StepArgument& argument : explainer.loads.arguments) {
    if (!model::MayBeLoad(argument.name)) continue;
    absl::btree_set<double> hit_values, miss_values;
    for (const uint32_t step : explainer.loads.steady) {
      const double value = argument.numbers[step];
      if (explainer.misses.OfStep(step) == GraphMisses::Use::kHit && std::isfinite(value))
        hit_values.insert(value);
    }
    if (hit_values.empty()) continue;
    uint64_t unlike = 0, over = 0;
    for (const uint32_t step : explainer.loads.steady) {
      const double value = argument.numbers[step];
      if (explainer.misses.OfStep(step) != GraphMisses::Use::kMiss || !std::isfinite(value) ||
          hit_values.contains(value))
        continue;
      miss_values.insert(value);
      ++unlike;
      over += value > *hit_values.rbegin() ? 1 : 0;
    }
    const auto is_nearly_all = [&](uint64_t steps) { return steps * 20 >= missed.steps * 19; };
    const bool is_limit = is_nearly_all(over) && miss_values.size() < std::max<uint64_t>(over, 2);
    const bool is_list = is_nearly_all(unlike) && miss_values.size() <= unlike / 2;
    if (!is_limit && !(is_list && missed.argument.empty())) continue;
    missed.argument = argument.name;
    missed.values.assign(miss_values.begin(), miss_values.end());
    if (!is_limit) continue;
    missed.largest_with_graph = *hit_values.rbegin();
    return;
  }
}

evidence::MissedGraphs DescribeMisses(const StepExplainer& explainer) {
  std::vector<int64_t> hits_ns, misses_ns;
  for (const uint32_t step : explainer.loads.steady) {
    const GraphMisses::Use use = explainer.misses.OfStep(step);
    if (use == GraphMisses::Use::kNeither) continue;
    (use == GraphMisses::Use::kHit ? hits_ns : misses_ns)
        .push_back(explainer.context.steps.all[step].time.duration_ns);
  }
  evidence::MissedGraphs missed;
  missed.steps = misses_ns.size();
  missed.step_ns = base::Percentile(misses_ns, 50).value_or(0);
  missed.step_with_graph_ns = base::Percentile(hits_ns, 50).value_or(0);
  NameMissingValues(explainer, missed);
  return missed;
}

class MissedGraphEditor {
 public:
  explicit MissedGraphEditor(StallSearch& search)
      : search_(search), graph_(search.graph), launching_(LaunchingScopes(search.pricer)) {}

  // Each stretch of launches with no wait in it becomes a graph.
  replay::Edit Build(PlaceTally& places) {
    const Steps& steps = search_.pricer.context.steps;
    for (const replay::Thread& thread : graph_.threads) {
      uint32_t begin = 0, end = 0, step = kNoRow;
      for (uint32_t index = thread.begin; index < thread.end; ++index) {
        const replay::Task& task = graph_.tasks[index];
        if (!IsDispatch(index)) Replace(thread, begin, std::exchange(end, 0));
        const uint32_t row = task.call == kNoRow ? kNoRow : graph_.calls[task.call].row;
        if (row == kNoRow || !search_.explainer.misses.calls[row]) continue;
        if (std::exchange(step, steps.call_step[row]) != steps.call_step[row])
          Replace(thread, begin, std::exchange(end, 0));
        if (end == 0) begin = index;
        end = index + 1;
        places.Add(task.scope, search_.trace.SampledStackOf(row), 1);
      }
      Replace(thread, begin, end);
    }
    if (!edit_.empty()) AddCostOfGraphs(graph_, edit_);
    return std::move(edit_);
  }

  const std::vector<uint32_t>& host_code() const { return host_code_; }

 private:
  bool IsDispatch(uint32_t index) const {
    const replay::Task& task = graph_.tasks[index];
    if (task.kind == replay::TaskKind::kHostCode)
      return launching_.contains(task.scope) || task.duration_ns < kMaxDispatchNs / 10;
    return task.call == kNoRow || IsOnLaunchPath(graph_.calls[task.call]);
  }

  // The host code before the first launch is dispatch too, as far as it is like that between them.
  void Replace(const replay::Thread& thread, uint32_t begin, uint32_t end) {
    if (end <= begin + 1) return;
    int64_t lead_ns = 0;
    for (uint32_t index = begin; index < end; ++index)
      lead_ns = std::max(lead_ns, graph_.tasks[index].duration_ns / 2 * 3);
    for (; begin > thread.begin && graph_.tasks[begin - 1].kind == replay::TaskKind::kHostCode &&
           IsDispatch(begin - 1) && graph_.tasks[begin - 1].duration_ns <= lead_ns;
         --begin)
      lead_ns -= graph_.tasks[begin - 1].duration_ns;
    ReplayAsGraph(graph_, begin, end, edit_);
    for (uint32_t index = begin; index < end; ++index) {
      if (graph_.tasks[index].kind != replay::TaskKind::kHostCode) continue;
      host_code_.push_back(index);
      // The steps with a graph do without this code, so even long stretches are mostly dispatch.
      edit_.Scale(index, {1, 0.25, 1});
    }
  }

  const StallSearch& search_;
  const replay::Graph& graph_;
  const absl::flat_hash_set<uint32_t> launching_;
  replay::Edit edit_;
  std::vector<uint32_t> host_code_;
};

}  // namespace

void FindMissedGraphs(StallSearch& search) {
  constexpr uint64_t kMinMisses = 3;
  if (search.explainer.misses.calls.empty()) return;
  const evidence::MissedGraphs missed = DescribeMisses(search.explainer);
  if (missed.steps < kMinMisses) return;
  PlaceTally places(search.pricer);
  MissedGraphEditor editor(search);
  // Misses are rare in a server that is mostly quiet, so it is enough that each gains much.
  const double share_of_misses =
      std::min(static_cast<double>(missed.steps) * static_cast<double>(missed.step_ns) /
                   static_cast<double>(std::max<int64_t>(search.pricer.context.steps.steady_ns, 1)),
               1.0);
  Finding* const finding = search.Propose(FindingKind::kGraphMiss, missed, editor.Build(places),
                                          std::min(kMinGainShare, share_of_misses / 5));
  if (finding == nullptr) return;
  for (const uint32_t task : editor.host_code())
    search.explained[task] = search.lacks_graph[task] = true;
  finding->count = missed.steps;
  // The scope that chooses between the graph and the launches is around the model's layers.
  const model::Trace& trace = search.trace;
  uint32_t scope = places.CommonScope(0.9);
  for (uint32_t outer = scope; outer != kNoRow; outer = trace.scope_parent[outer]) {
    if (trace.scope_path[outer] == search.explainer.misses.path) scope = outer;
  }
  finding->scope = model::PathName(trace.records, trace.PathOfScope(scope));
  finding->stack = ScopeLine(trace, scope);
  if (finding->stack.empty())
    finding->stack = model::BlamedLines(trace.records, places.CommonStack(0.8));
}

}  // namespace gpuscope::analysis
