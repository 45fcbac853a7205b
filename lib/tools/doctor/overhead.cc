#include "tools/doctor/overhead.h"

#include <filesystem>
#include <iterator>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "core/base/injection.h"
#include "core/model/left_out.h"

namespace gpuscope::doctor {
namespace {

struct Loop {
  const char* name;
  const char* unit;
};
constexpr Loop kLoops[] = {
    {"launch_bound", "launch"}, {"graph_replay", "replay"}, {"gpu_bound", "launch"}};

struct Mode {
  const char* name;
  const char* variant;  // the last argument of the probe's task "loops"
  const char* setting;  // the value of GPUSCOPE, or null to leave it unset
  const char* format;
  bool leaves_trace;
  bool lean = false;
  bool whole_graphs = false;
};
constexpr Mode kOff = {"off", "plain", nullptr, nullptr, false};
// CompareWithBare relies on bare_cupti being last.
constexpr Mode kModes[] = {
    {"pb_json", "plain", "1", "pb,json", true},
    {"pb", "plain", "1", "pb", true},
    {"lean", "plain", "1", "pb", true, /*lean=*/true},
    {"whole_graphs", "plain", "1", "pb", true, /*lean=*/false, /*whole_graphs=*/true},
    {"flight", "snapshot", "flight", "pb", true},
    {"flight_lean", "snapshot", "flight", "pb", true, /*lean=*/true},
    {"manual_waiting", "plain", "manual", "pb", false},
    {"manual_paused", "paused", "manual", "pb", true},
    {"bare_cupti", "bare", nullptr, nullptr, false}};

struct Timing {
  std::vector<double> unit_ns;  // by loop
  uint64_t lost = 0;
  bool fell_back = false;
};

// Each run is a new process, because CUPTI cannot be detached from a process.
absl::StatusOr<Timing> TimeLoops(const ProbeRunner& runner, const Mode& mode, int loop_ms) {
  // These traces are large, and are not kept.
  const std::string output = runner.folder + "/overhead";
  const absl::Cleanup remove_output = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(output, ignored);
  };
  EnvironmentChanges changes = {{base::kCudaInjectionVariable, std::nullopt}};
  if (mode.setting != nullptr) {
    changes = {{base::kCudaInjectionVariable, runner.library},
               {"GPUSCOPE", mode.setting},
               {"GPUSCOPE_FORMAT", mode.format},
               {"GPUSCOPE_OUTPUT", output}};
  }
  if (mode.lean) changes["GPUSCOPE_DETAIL"] = "lean";
  if (mode.whole_graphs) changes["GPUSCOPE_GRAPHS"] = "whole";
  const ProbeResult result = runner.Run({"loops", std::to_string(loop_ms), mode.variant}, changes);
  if (!result.status.ok()) return result.status;

  Timing timing;
  for (const Loop& loop : kLoops) {
    timing.unit_ns.push_back(result.facts.value(loop.name, 0.0));
    if (timing.unit_ns.back() <= 0) return absl::UnavailableError("the probe gave no time");
  }
  if (!mode.leaves_trace) return timing;
  // A run that recorded nothing would look cheap.
  const absl::StatusOr<model::Trace> trace = LoadTraceIn(output);
  if (!trace.ok()) return trace.status();
  if (trace->records.operations.empty()) return absl::UnavailableError("no GPU work was recorded");
  for (const auto& [reason, count] : trace->losses) timing.lost += count;
  timing.fell_back =
      (mode.lean || mode.whole_graphs) && !model::LeftOut(trace->state, base::Detail::kGraphNodes);
  const auto is_replay = [](const format::Operation& operation) { return operation.graph != 0; };
  // A snapshot may reach back no further than the last loop.
  if (!trace->state.has_snapshot() && absl::c_none_of(trace->records.operations, is_replay)) {
    return absl::UnavailableError("no replay was recorded");
  }
  return timing;
}

// `rows` has a row for every loop and mode. Returns the rows that have rounds, with
// over_bare_percent filled in.
std::vector<OverheadRow> CompareWithBare(const std::vector<OverheadRow>& rows) {
  std::vector<OverheadRow> measured;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].rounds.empty()) continue;
    measured.push_back(rows[row]);
    const size_t bare = (row / std::size(kModes) + 1) * std::size(kModes) - 1;
    if (row != bare && !rows[bare].rounds.empty())
      measured.back().over_bare_percent = EstimatePercentOver(rows[row].rounds, rows[bare].rounds);
  }
  return measured;
}

}  // namespace

Overhead MeasureOverhead(const ProbeRunner& runner, int rounds, int loop_ms,
                         const std::function<void(const Overhead&)>& on_progress) {
  std::vector<OverheadRow> rows;
  for (const Loop& loop : kLoops) {
    for (const Mode& mode : kModes)
      rows.push_back({loop.name, loop.unit, mode.name, {}, 0, {}, false});
  }
  Overhead overhead;
  const auto time_loops = [&](const Mode& mode) {
    absl::StatusOr<Timing> timing = TimeLoops(runner, mode, loop_ms);
    if (!timing.ok()) {
      overhead.failures[mode.name] = std::string(timing.status().message());
      on_progress(overhead);
    }
    return timing;
  };
  // Modes take turns, so two rounds of one mode never share an off run.
  absl::StatusOr<Timing> before = time_loops(kOff);
  for (size_t turn = 0; before.ok() && turn < rounds * std::size(kModes); ++turn) {
    const size_t mode = turn % std::size(kModes);
    if (overhead.failures.count(kModes[mode].name) != 0) continue;
    const absl::StatusOr<Timing> on = time_loops(kModes[mode]);
    const absl::StatusOr<Timing> after = time_loops(kOff);
    if (on.ok() && after.ok()) {
      for (size_t loop = 0; loop < std::size(kLoops); ++loop) {
        OverheadRow& row = rows[loop * std::size(kModes) + mode];
        row.rounds.push_back({before->unit_ns[loop], on->unit_ns[loop], after->unit_ns[loop]});
        row.lost += on->lost;
        row.fell_back |= on->fell_back;
      }
      overhead.rows = CompareWithBare(rows);
      on_progress(overhead);
    }
    before = after;
  }
  return overhead;
}

}  // namespace gpuscope::doctor
