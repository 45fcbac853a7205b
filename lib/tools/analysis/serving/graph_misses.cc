#include "tools/analysis/serving/graph_misses.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/base/tally.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// The plain launches of one step that may stand in for the graph.
struct EagerWork {
  uint32_t launches = 0;
  int64_t first_ns = INT64_MAX, last_ns = 0;  // on the host
  int64_t gpu_ns = 0;
  bool is_in_graph_scope = false;
  absl::flat_hash_set<uint32_t> graph_kernels;  // the names that graphs run too
};

class GraphMissFinder {
 public:
  explicit GraphMissFinder(const AnalysisContext& context)
      : context_(context), trace_(context.trace), steps_(context.steps) {}

  GraphMisses Find() {
    constexpr size_t kMinSteps = 3;
    FindMainGraphs();
    if (static_cast<size_t>(absl::c_count(misses_.steps, GraphMisses::Use::kHit)) < kMinSteps)
      return {};
    absl::btree_map<uint32_t, EagerWork> by_step;
    ForEachEagerKernel([&](size_t row, uint32_t call, uint32_t step) {
      EagerWork& work = by_step[step];
      const format::Operation& operation = trace_.records.operations[row];
      ++work.launches;
      work.first_ns = std::min(work.first_ns, trace_.records.calls[call].start_ns);
      work.last_ns = std::max(work.last_ns, trace_.records.calls[call].start_ns);
      base::Accumulate(work.gpu_ns, operation.duration_ns);
      work.is_in_graph_scope |= IsInGraphScope(call);
      if (const uint32_t name = trace_.ShapeOf(operation).name; graph_kernels_.contains(name))
        work.graph_kernels.insert(name);
    });
    std::vector<int64_t> times_ns;
    for (const auto& [step, work] : by_step) {
      if (!IsMiss(work)) continue;
      misses_.steps[step] = GraphMisses::Use::kMiss;
      times_ns.push_back(steps_.all[step].time.duration_ns);
    }
    if (times_ns.empty()) return {};
    if (times_ns.size() >= kMinSteps)
      misses_.usual_miss_ns = base::Percentile(times_ns, 50).value_or(0);
    misses_.calls.resize(trace_.records.calls.size());
    ForEachEagerKernel([&](size_t row, uint32_t call, uint32_t step) {
      const uint32_t name = trace_.ShapeOf(trace_.records.operations[row]).name;
      misses_.calls[call] = misses_.steps[step] == GraphMisses::Use::kMiss &&
                            (!by_step[step].is_in_graph_scope || IsInGraphScope(call)) &&
                            (graph_kernels_.empty() || graph_kernels_.contains(name));
    });
    return std::move(misses_);
  }

 private:
  template <class Visitor>
  void ForEachSteadyOperation(cuda_api::CallRole role, Visitor visit) const {
    for (size_t row = 0; row < trace_.operation_call.size(); ++row) {
      const uint32_t call = trace_.operation_call[row];
      if (call == kNoRow || context_.call_role[call] != role) continue;
      const uint32_t step = steps_.call_step[call];
      if (step != kNoRow && steps_.all[step].whole && !steps_.all[step].warm_up)
        visit(row, call, step);
    }
  }

  template <class Visitor>
  void ForEachEagerKernel(Visitor visit) const {
    ForEachSteadyOperation(cuda_api::CallRole::kLaunch, [&](size_t row, uint32_t call, auto step) {
      if (misses_.steps[step] != GraphMisses::Use::kHit &&
          trace_.ShapeOf(trace_.records.operations[row]).kind == pb::OPERATION_KERNEL)
        visit(row, call, step);
    });
  }

  // The main graphs are those of the scope whose graphs run for longest.
  void FindMainGraphs() {
    const auto path_of = [&](uint32_t call) { return trace_.PathOfScope(trace_.call_scope[call]); };
    absl::btree_map<uint32_t, int64_t> by_path;
    ForEachSteadyOperation(cuda_api::CallRole::kLaunchGraph, [&](size_t row, uint32_t call, auto) {
      base::Accumulate(by_path[path_of(call)], trace_.records.operations[row].duration_ns);
    });
    if (by_path.empty()) return;
    const uint32_t path = base::KeyOfLargest(by_path);
    misses_.steps.resize(steps_.all.size());
    uint32_t example = kNoRow;  // a launch
    ForEachSteadyOperation(cuda_api::CallRole::kLaunchGraph, [&](size_t row, auto call, auto step) {
      if (path_of(call) != path) return;
      misses_.steps[step] = GraphMisses::Use::kHit;
      if (example == kNoRow) example = call;
      const format::Shape& shape = trace_.ShapeOf(trace_.records.operations[row]);
      if (shape.kind != pb::OPERATION_KERNEL) return;
      graph_kernels_.insert(shape.name);
      if (call == example) kernels_of_one_graph_.insert(shape.name);
    });
    // The step's own scope also holds work that no graph ever runs, such as a prefill.
    const Step& step = steps_.all[steps_.call_step[example]];
    const uint32_t scope = trace_.call_scope[example];
    if (scope != kNoRow && trace_.records.scopes[scope].duration_ns < step.host.duration_ns)
      misses_.path = path;
  }

  bool IsInGraphScope(uint32_t call) const {
    uint32_t path = trace_.PathOfScope(trace_.call_scope[call]);
    while (path > misses_.path) path = trace_.records.paths[path].parent;
    return misses_.path != 0 && path == misses_.path;
  }

  bool IsMiss(const EagerWork& work) const {
    constexpr uint32_t kMinLaunches = 4;
    if (work.launches < kMinLaunches) return false;
    if (!graph_kernels_.empty()) {
      return 2 * work.graph_kernels.size() > kernels_of_one_graph_.size() ||
             (work.is_in_graph_scope && !work.graph_kernels.empty());
    }
    // A graph that was traced whole does not tell its kernels.
    return misses_.path != 0 ? work.is_in_graph_scope : work.last_ns - work.first_ns > work.gpu_ns;
  }

  const AnalysisContext& context_;
  const model::Trace& trace_;
  const Steps& steps_;
  GraphMisses misses_;
  absl::flat_hash_set<uint32_t> graph_kernels_, kernels_of_one_graph_;  // names
};

}  // namespace

GraphMisses FindGraphMisses(const AnalysisContext& context) {
  if (context.steps.all.empty() || context.steps.lacks_launches) return {};
  return GraphMissFinder(context).Find();
}

}  // namespace gpuscope::analysis
