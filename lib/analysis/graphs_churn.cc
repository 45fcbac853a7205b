#include "analysis/graphs_churn.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "analysis/finding_parts.h"
#include "analysis/graphs_argument.h"
#include "analysis/memory_levels.h"
#include "analysis/tally.h"
#include "base/text.h"
#include "model/names.h"

namespace gpuscope::analysis {
namespace {

using absl::StrCat;
using model::kNoRow;

constexpr uint64_t kReplaysThatRepay = 10;
constexpr uint64_t kFewestOccasions = 5;
constexpr size_t kFewestNeverUsed = 256;
constexpr int64_t kFewestPiledUp = 64;

using Positions = std::vector<uint32_t>;  // in GraphBuilds::all, in order

uint32_t StepOf(const Subject& subject, uint32_t call) {
  return call < subject.steps.call_step.size() ? subject.steps.call_step[call] : kNoRow;
}

// By its step where it has one, since the host may be far ahead of that step's time.
bool IsSteady(const Subject& subject, uint32_t call) {
  const uint32_t step = StepOf(subject, call);
  if (step != kNoRow) return !subject.steps.all[step].warm_up;
  return subject.steps.IsSteady(subject.trace.records.calls[call].start_ns);
}

// A set of graphs made at start-up is made in one go, or is over before most of the replays.
bool GoesOnAndOn(const Subject& subject, const GraphBuilds& builds, const Positions& wasted) {
  if (builds.replays == 0 && wasted.size() >= kFewestNeverUsed) return true;
  uint64_t occasions = 1;
  for (size_t i = 1; i < wasted.size(); ++i) {
    const GraphBuild& before = builds.all[wasted[i - 1]];
    const GraphBuild& build = builds.all[wasted[i]];
    if (build.earlier_replays != before.earlier_replays ||
        StepOf(subject, build.call) != StepOf(subject, before.call)) {
      ++occasions;
    }
  }
  if (occasions < kFewestOccasions) return false;
  const uint64_t replays_meanwhile =
      builds.all[wasted.back()].earlier_replays - builds.all[wasted.front()].earlier_replays;
  return 3 * replays_meanwhile >= builds.replays;
}

// Idle time of several devices at once is saved only once.
int64_t IdleWhileBuilding(const Subject& subject, const std::vector<uint32_t>& call_build) {
  absl::flat_hash_map<uint32_t, int64_t> by_device;
  int64_t most_ns = 0;
  for (const IdlePiece& piece : subject.idle.pieces) {
    if (piece.cause != IdleCause::kGraphBuilding || piece.call == kNoRow ||
        call_build[piece.call] == kNoRow || !subject.steps.IsSteady(piece.start_ns)) {
      continue;
    }
    Accumulate(by_device[piece.device], piece.duration_ns);
    most_ns = std::max(most_ns, by_device[piece.device]);
  }
  return most_ns;
}

uint32_t SharedPath(const format::Records& records, uint32_t a, uint32_t b) {
  // A path's number is above its parent's.
  while (a != b) {
    uint32_t& later = a > b ? a : b;
    later = records.paths[later].parent;
  }
  return a;
}

void Locate(const Subject& subject, const GraphBuilds& builds, const Positions& wasted,
            Finding& finding) {
  const model::Trace& trace = subject.trace;
  const uint32_t scope = trace.call_scope[builds.all[wasted.back()].call];
  uint32_t path = trace.PathOfScope(scope);
  uint32_t stack = 0;
  for (const uint32_t position : wasted) {
    const uint32_t call = builds.all[position].call;
    path = SharedPath(trace.records, path, trace.PathOfScope(trace.call_scope[call]));
    if (trace.call_stack[call] != 0) stack = trace.call_stack[call];
  }
  finding.scope = model::PathName(trace.records, path);
  finding.stack = LinesOf(trace, stack, scope);
}

// How far memory that no allocation explains rose meanwhile, as the end of a sentence.
std::string MemoryClause(const model::Trace& trace, int64_t from_ns, int64_t to_ns) {
  if (trace.records.memory_samples.empty() || LostCudaRecords(trace) || LostHostRecords(trace)) {
    return "";
  }
  int64_t most_bytes = kLeastUnexplainedGrowthBytes - 1;
  std::string clause;
  for (const auto& [index, device] : FollowMemory(trace).devices) {
    const int64_t bytes = std::min(RiseBetween(device.unexplained, from_ns, to_ns),
                                   RiseBetween(device.used, from_ns, to_ns));
    if (bytes <= most_bytes) continue;
    most_bytes = bytes;
    clause = StrCat(", and unexplained memory", device.device_wide ? " (device-wide)" : "",
                    " rose by ", base::FormatBytes(bytes));
  }
  return clause;
}

void Describe(const Subject& subject, const GraphBuilds& builds, const Positions& wasted,
              bool piles_up, const std::optional<VaryingArgument>& argument, Finding& finding) {
  const std::vector<format::Call>& calls = subject.trace.records.calls;
  const GraphBuild& last = builds.all[wasted.back()];
  uint64_t replays = 0;
  for (const uint32_t position : wasted) replays += builds.all[position].replays;
  finding.message =
      StrCat(Counted(wasted.size(), "graph"), " were built for ", Counted(replays, "replay"));
  if (argument) {
    absl::StrAppend(&finding.message, ", as ", Clipped(argument->key), " took ",
                    Counted(argument->values, "value"));
  }
  if (piles_up) {
    absl::StrAppend(&finding.message, "; executables piled up",
                    MemoryClause(subject.trace, calls[builds.all[wasted.front()].call].start_ns,
                                 calls[last.call].end_ns()));
  }
  finding.message += ".";
  finding.advice = argument ? StrCat("Pad ", Clipped(argument->key),
                                     " to a few sizes and keep a graph for each, or have the "
                                     "kernels read it from device memory.")
                            : "Keep each graph and replay it: pad shapes to a few sizes, and have "
                              "the kernels read what changes from device memory.";
}

}  // namespace

std::vector<Finding> FindGraphChurn(const Subject& subject, const GraphBuilds& builds) {
  Positions wasted;
  Positions steady;
  std::vector<bool> is_wasted(builds.all.size());
  for (uint32_t position = 0; position < builds.all.size(); ++position) {
    const GraphBuild& build = builds.all[position];
    if (build.replays >= kReplaysThatRepay) continue;
    // Those of warm-up are of a kind with the rest if building goes on, so they are counted too.
    if (IsSteady(subject, build.call)) {
      steady.push_back(position);
    } else if (StepOf(subject, build.call) == kNoRow) {
      continue;
    }
    wasted.push_back(position);
    is_wasted[position] = true;
  }
  if (!GoesOnAndOn(subject, builds, steady)) return {};

  std::vector<uint32_t> call_build = builds.call_build;
  for (uint32_t& build : call_build) {
    if (build != kNoRow && !is_wasted[build]) build = kNoRow;
  }
  Finding finding;
  if (const int64_t idle_ns = IdleWhileBuilding(subject, call_build);
      subject.IsWorthReporting(idle_ns)) {
    finding.gain_ns = idle_ns;
  }
  const bool piles_up =
      builds.all[steady.back()].live_executables - builds.all[steady.front()].live_executables >=
      kFewestPiledUp;
  if (!finding.gain_ns && !piles_up) return {};
  finding.kind = "graph_churn";
  finding.count = wasted.size();
  Locate(subject, builds, wasted, finding);
  Describe(subject, builds, wasted, piles_up,
           FindVaryingArgument(subject.trace, call_build, wasted.size()), finding);
  return {finding};
}

}  // namespace gpuscope::analysis
