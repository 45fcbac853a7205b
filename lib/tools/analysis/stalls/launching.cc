// Finds launch_bound: runs of launches that the host makes more slowly than the GPU runs them.
#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/intervals.h"
#include "tools/analysis/prediction/edits.h"
#include "tools/analysis/stalls/places.h"
#include "tools/analysis/stalls/search.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;
using replay::TaskKind;

// Plain C++ takes up to this long from one launch to the next.
constexpr int64_t kMaxNativeDispatchNs = 20'000;

// Tasks of one thread that a graph could replace: launches, and the brief host code between them.
struct LaunchRun {
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t launches = 0;
};

class LaunchRunFinder {
 public:
  explicit LaunchRunFinder(StallSearch& search)
      : search_(search),
        graph_(search.graph),
        launching_(LaunchingScopes(search.pricer)),
        steps_may_be_layers_(search.pricer.context.steps.origin.may_be_layers) {}

  std::vector<LaunchRun> Find() && {
    for (const replay::Thread& thread : graph_.threads) {
      for (uint32_t index = thread.begin; index < thread.end; ++index) Add(index);
      Close();
      gap_begin_ = thread.end;
      gap_ns_ = 0;
    }
    return std::move(runs_);
  }

 private:
  // Whether most of a long stretch is a Python function that begins and ends within it.
  bool IsOwnFunction(const replay::Task& task) const {
    if (task.duration_ns < kMaxDispatchNs / 2) return false;
    const uint32_t row = search_.frames.Dominant(task.thread, task).frame;
    return row != kNoRow && OverlapNs(search_.trace.records.python_frames[row], task) ==
                                search_.trace.records.python_frames[row].duration_ns;
  }

  // Whether a graph could do the task's work. A scope or a function that launches nothing has work
  // of its own.
  bool IsDispatch(uint32_t index) const {
    const replay::Task& task = graph_.tasks[index];
    if (task.kind == TaskKind::kJoin) return true;
    if (task.kind == TaskKind::kHostCode && task.duration_ns <= kMaxNativeDispatchNs)
      return task.steady;
    if (!search_.IsOpen(index) || task.kind == TaskKind::kHandOver) return false;
    if (task.kind == TaskKind::kHostCode)
      return launching_.contains(task.scope) && !IsOwnFunction(task);
    const replay::Call& call = graph_.calls[task.call];
    using cuda_api::CallRole;
    return call.wait == replay::kNoTask && call.info.role != CallRole::kAllocate &&
           call.info.role != CallRole::kLaunchGraph &&
           search_.interrupted_ns[index] < task.duration_ns / 2 + 1;
  }

  void Add(uint32_t index) {
    const replay::Task& task = graph_.tasks[index];
    if (!IsDispatch(index)) {
      Close();
      return StartGap(index + 1);
    }
    crosses_step_ |= task.kind == TaskKind::kJoin && !steps_may_be_layers_;
    if (task.call == kNoRow || graph_.calls[task.call].operations == 0) {
      return base::Accumulate(gap_ns_, task.duration_ns);
    }
    // Each step is a graph of its own, unless there is next to nothing between them.
    if (gap_ns_ > (crosses_step_ ? kMaxNativeDispatchNs : kMaxDispatchNs)) Close();
    if (run_.launches++ == 0) {
      run_.begin = index;
      lead_begin_ = gap_begin_;
      lead_ns_ = gap_ns_;
    } else {
      longest_gap_ns_ = std::max(longest_gap_ns_, gap_ns_);
    }
    run_.end = index + 1;
    StartGap(index + 1);
  }

  void StartGap(uint32_t index) {
    gap_begin_ = index;
    gap_ns_ = 0;
    crosses_step_ = false;
  }

  // The time before the first launch is dispatch too, if it is like that between the others.
  void Close() {
    if (run_.launches > 1) {
      if (lead_ns_ / 2 <= longest_gap_ns_) run_.begin = lead_begin_;
      runs_.push_back(run_);
    }
    run_ = {};
    longest_gap_ns_ = 0;
  }

  StallSearch& search_;
  const replay::Graph& graph_;
  const absl::flat_hash_set<uint32_t> launching_;
  const bool steps_may_be_layers_;
  std::vector<LaunchRun> runs_;
  LaunchRun run_;
  int64_t longest_gap_ns_ = 0;
  uint32_t lead_begin_ = 0;  // of the gap before the run
  int64_t lead_ns_ = 0;
  uint32_t gap_begin_ = 0;  // of the gap since the last launch
  int64_t gap_ns_ = 0;
  bool crosses_step_ = false;
};

// Only the launches on the critical path count, since those are where the GPU runs dry.
void DescribeLaunching(const StallSearch& search, const std::vector<LaunchRun>& runs,
                       Finding& finding) {
  const replay::Graph& graph = search.graph;
  const model::Trace& trace = search.trace;
  WeightedTally host, gpu;
  PlaceTally places(search.pricer), sampled_places(search.pricer);
  absl::btree_map<uint32_t, double> by_operator;  // by name
  for (const LaunchRun& run : runs) {
    int64_t since_ns = graph.tasks[run.begin].start_ns;
    for (uint32_t index = run.begin; index < run.end; ++index) {
      const replay::Task& task = graph.tasks[index];
      if (task.call == kNoRow || graph.calls[task.call].operations == 0) continue;
      const replay::Call& call = graph.calls[task.call];
      const int64_t ns = call.end_ns() - std::exchange(since_ns, call.end_ns());
      if (!search.pricer.critical[index]) continue;
      host.Add(task, ns);
      gpu.Add(task, graph.tasks[call.first_operation].duration_ns);
      places.Add(task.scope, call.stack, static_cast<double>(ns));
      sampled_places.Add(task.scope, trace.SampledStackOf(call.row), static_cast<double>(ns));
      if (const uint32_t outer = OutermostOperator(trace, call.scope); outer != kNoRow)
        by_operator[trace.records.sites[trace.records.scopes[outer].site].name] +=
            static_cast<double>(ns);
    }
  }
  finding.evidence =
      evidence::SlowLaunching{host.mean_ns(), gpu.mean_ns(),
                              std::string(trace.records.strings[base::KeyOfLargest(by_operator)])};
  finding.count = host.count();
  const uint32_t scope = places.CommonScope(0.9);
  finding.scope = model::PathName(trace.records, trace.PathOfScope(scope));
  finding.stack = ScopeLine(trace, scope);
  // Where kernels' stacks are only sampled, the other stacks are those of a few copies.
  const PlaceTally& stacks = trace.sampled_stacks.empty() ? places : sampled_places;
  if (finding.stack.empty())
    finding.stack = model::BlamedLines(trace.records, stacks.CommonStack(0.8));
}

}  // namespace

void FindSlowLaunching(StallSearch& search) {
  constexpr uint64_t kMinLaunches = 16;
  const std::vector<LaunchRun> runs = LaunchRunFinder(search).Find();
  uint64_t launches = 0;
  double critical_ns = 0;
  for (const LaunchRun& run : runs) {
    launches += run.launches;
    for (uint32_t index = run.begin; index < run.end; ++index) {
      const replay::Task& task = search.graph.tasks[index];
      if (search.pricer.critical[index])
        critical_ns += task.weight * static_cast<double>(task.duration_ns);
    }
  }
  if (launches < kMinLaunches) return;
  replay::Edit edit;
  for (const LaunchRun& run : runs) {
    for (uint32_t index = run.begin; index < run.end; ++index) {
      if (search.graph.tasks[index].kind == TaskKind::kHostCode) search.explained[index] = true;
    }
    if (search.pricer.ShareOf(critical_ns) >= kMinGainShare)
      ReplayAsGraph(search.graph, run.begin, run.end, edit);
  }
  if (edit.empty()) return;
  AddCostOfGraphs(search.graph, edit);
  Finding* const finding =
      search.Propose(FindingKind::kLaunchBound, evidence::SlowLaunching(), std::move(edit));
  if (finding == nullptr) return;
  // A graph has costs of its own, so it is no advice where they may exceed the gain.
  if (finding->gain && finding->gain->total.low_ns <= 0) return search.findings.pop_back();
  DescribeLaunching(search, runs, *finding);
}

}  // namespace gpuscope::analysis
