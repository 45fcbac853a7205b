#include "tools/analysis/graphs/churn.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/graphs/argument.h"
#include "tools/analysis/lost_records.h"
#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// A build that is replayed fewer times than this is wasted.
constexpr uint64_t kMinUsefulReplays = 10;
constexpr uint64_t kMinOccasions = 5;
constexpr size_t kMinBuildsWithoutReplay = 256;
constexpr int64_t kMinPiledUpExecutables = 64;

using BuildIndices = std::vector<uint32_t>;  // ascending indices into GraphBuilds::all

// Tells churn from a set of graphs that is built at start-up. Churn needs wasted builds on at least
// five occasions, with a replay or a new step between one occasion and the next. At least a third
// of all replays must also fall between the first wasted build and the last. In a trace with no
// replay at all, 256 builds are enough.
bool KeepsRebuilding(const AnalysisContext& context, const GraphBuilds& builds,
                     const BuildIndices& wasted) {
  if (builds.replays == 0 && wasted.size() >= kMinBuildsWithoutReplay) return true;
  uint64_t occasions = 1;
  for (size_t i = 1; i < wasted.size(); ++i) {
    const GraphBuild& before = builds.all[wasted[i - 1]];
    const GraphBuild& build = builds.all[wasted[i]];
    if (build.earlier_replays != before.earlier_replays ||
        context.steps.call_step[build.call] != context.steps.call_step[before.call]) {
      ++occasions;
    }
  }
  if (occasions < kMinOccasions) return false;
  const uint64_t replays_meanwhile =
      builds.all[wasted.back()].earlier_replays - builds.all[wasted.front()].earlier_replays;
  return 3 * replays_meanwhile >= builds.replays;
}

// Takes away the steady builds in `call_build`, with the host code inside their captures.
replay::Edit RemoveBuilds(const Pricer& pricer, const std::vector<uint32_t>& call_build) {
  const replay::Graph& graph = pricer.graph;
  replay::Edit edit;
  for (const replay::Thread& thread : graph.threads) {
    bool is_capturing = false;
    for (uint32_t index = thread.begin; index < thread.end; ++index) {
      const replay::Task& task = graph.tasks[index];
      const replay::Call* const call = task.call == kNoRow ? nullptr : &graph.calls[task.call];
      const bool builds = call != nullptr && call->row != kNoRow && call_build[call->row] != kNoRow;
      is_capturing |= builds && call->info.role == cuda_api::CallRole::kBeginCapture;
      if (task.steady && (builds || is_capturing)) edit.Scale(index, replay::ByOutlook::Always(0));
      is_capturing &= call == nullptr || call->info.role != cuda_api::CallRole::kEndCapture;
    }
  }
  return edit;
}

// The innermost scope that all the wasted builds share.
std::string ScopeOfBuilds(const model::Trace& trace, const GraphBuilds& builds,
                          const BuildIndices& wasted) {
  uint32_t path = trace.PathOfScope(trace.call_scope[builds.all[wasted.back()].call]);
  for (const uint32_t index : wasted) {
    const uint32_t scope = trace.call_scope[builds.all[index].call];
    path = CommonAncestorPath(trace.records, path, trace.PathOfScope(scope));
  }
  return model::PathName(trace.records, path);
}

// The stack of the last wasted build that has one.
std::vector<model::SourceLine> LinesOfBuilds(const model::Trace& trace, const GraphBuilds& builds,
                                             const BuildIndices& wasted) {
  uint32_t stack = 0;
  for (const uint32_t index : wasted) {
    const uint32_t call = builds.all[index].call;
    if (trace.call_stack[call] != 0) stack = trace.call_stack[call];
  }
  return StackOrScopeLine(trace, stack, trace.call_scope[builds.all[wasted.back()].call]);
}

// The wasted builds, or none if those in steady time do not amount to churn.
BuildIndices WastedBuilds(const AnalysisContext& context, const GraphBuilds& builds) {
  BuildIndices wasted;
  BuildIndices steady;
  for (uint32_t index = 0; index < builds.all.size(); ++index) {
    const GraphBuild& build = builds.all[index];
    if (build.replays >= kMinUsefulReplays) continue;
    const bool is_steady = context.steps.IsSteady(context.trace.records.calls[build.call].start_ns);
    if (is_steady) steady.push_back(index);
    // Wasted builds in warm-up steps cannot establish churn, but they count once it is established.
    if (is_steady || context.steps.call_step[build.call] != kNoRow) wasted.push_back(index);
  }
  return KeepsRebuilding(context, builds, steady) ? wasted : BuildIndices();
}

// The time from the first wasted build to the last, if the live executables rose by 64 or more in
// it.
std::optional<format::Interval> PileUpInterval(const AnalysisContext& context,
                                               const GraphBuilds& builds,
                                               const BuildIndices& wasted) {
  if (wasted.empty()) return std::nullopt;
  const GraphBuild& first = builds.all[wasted.front()];
  const GraphBuild& last = builds.all[wasted.back()];
  if (last.live_executables - first.live_executables < kMinPiledUpExecutables) return std::nullopt;
  const std::vector<format::Call>& calls = context.trace.records.calls;
  const int64_t start_ns = calls[first.call].start_ns;
  return format::Interval{start_ns, calls[last.call].end_ns() - start_ns};
}

// Finds the device on which memory that no allocation explains rose most during `time`.
void AddUnexplainedRise(const model::Trace& trace, format::Interval time,
                        evidence::RebuiltGraphs& graphs) {
  if (trace.records.memory_samples.empty() || LostCudaRecords(trace) || LostHostRecords(trace)) {
    return;
  }
  for (const auto& [index, device] : ComputeMemoryLevels(trace).devices) {
    const int64_t bytes = UnexplainedRise(device, time);
    if (bytes < kMinUnexplainedGrowthBytes || bytes <= graphs.unexplained_rise_bytes) continue;
    graphs.unexplained_rise_bytes = bytes;
    graphs.device_wide = device.device_wide;
  }
}

}  // namespace

std::vector<Finding> FindGraphChurn(const Pricer& pricer, const GraphBuilds& builds) {
  const AnalysisContext& context = pricer.context;
  const BuildIndices wasted = WastedBuilds(context, builds);
  if (wasted.empty()) return {};
  std::vector<uint32_t> call_build = builds.call_build;
  for (uint32_t& build : call_build) {
    if (build != kNoRow && !absl::c_binary_search(wasted, build)) build = kNoRow;
  }
  Finding finding(FindingKind::kGraphChurn, evidence::RebuiltGraphs());
  const bool costs_time = pricer.Price(RemoveBuilds(pricer, call_build), finding);
  const std::optional<format::Interval> pile_up = PileUpInterval(context, builds, wasted);
  if (!costs_time && !pile_up) return {};

  auto& graphs = std::get<evidence::RebuiltGraphs>(finding.evidence);
  for (const uint32_t index : wasted) graphs.replays += builds.all[index].replays;
  graphs.argument = FindVaryingArgument(context.trace, call_build, wasted.size());
  graphs.executables_pile_up = pile_up.has_value();
  if (pile_up) AddUnexplainedRise(context.trace, *pile_up, graphs);
  finding.count = wasted.size();
  const uint32_t last_call = builds.all[wasted.back()].call;
  finding.worst =
      OccurrenceOfCall(context.trace, last_call, context.trace.records.calls[last_call]);
  finding.scope = ScopeOfBuilds(context.trace, builds, wasted);
  finding.stack = LinesOfBuilds(context.trace, builds, wasted);
  return {finding};
}

std::optional<PileUp> FindPileUp(const AnalysisContext& context, const GraphBuilds& builds) {
  const BuildIndices wasted = WastedBuilds(context, builds);
  const std::optional<format::Interval> time = PileUpInterval(context, builds, wasted);
  if (!time) return std::nullopt;
  return PileUp{*time, LinesOfBuilds(context.trace, builds, wasted)};
}

}  // namespace gpuscope::analysis
