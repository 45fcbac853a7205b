#include "doctor/overhead.h"

#include <filesystem>
#include <iterator>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "model/left_out.h"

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
  const char* variant;  // of the probe's task
  const char* setting;  // GPUSCOPE, or null
  const char* format;
  bool leaves_trace;
  bool lean = false;
  bool whole_graphs = false;
};
constexpr Mode kOff = {"off", "plain", nullptr, nullptr, false};
// The bare client comes last.
constexpr Mode kModes[] = {
    {"pb_json", "plain", "1", "pb,json", true},
    {"pb", "plain", "1", "pb", true},
    {"lean", "plain", "1", "pb", true, /*lean=*/true},
    {"whole_graphs", "plain", "1", "pb", true, /*lean=*/false, /*whole_graphs=*/true},
    {"flight", "snapshot", "flight", "pb", true},
    {"flight_lean", "snapshot", "flight", "pb", true, /*lean=*/true, /*whole_graphs=*/true},
    {"manual_waiting", "plain", "manual", "pb", false},
    {"manual_paused", "paused", "manual", "pb", true},
    {"bare_cupti", "bare", nullptr, nullptr, false}};

struct Timing {
  std::vector<double> unit_ns;  // by loop
  uint64_t lost = 0;
  bool fell_back = false;
};

// A process for each run, since CUPTI cannot be taken out of one.
absl::StatusOr<Timing> TimeLoops(const Prober& prober, const Mode& mode, int loop_ms) {
  const auto failed = [&](absl::string_view why) {
    return absl::UnavailableError(absl::StrCat("in mode ", mode.name, ": ", why));
  };
  // These traces are large, and are not kept.
  const std::string output = prober.folder + "/overhead";
  const absl::Cleanup remove_output = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(output, ignored);
  };
  Variables changes = {{base::kCudaInjectionVariable, std::nullopt}};
  if (mode.setting != nullptr) {
    changes = {{base::kCudaInjectionVariable, prober.library},
               {"GPUSCOPE", mode.setting},
               {"GPUSCOPE_FORMAT", mode.format},
               {"GPUSCOPE_OUTPUT", output}};
  }
  if (mode.lean) {
    changes["GPUSCOPE_API_CALLS"] = "launches";
    changes["GPUSCOPE_SKIP"] = "syncs,memory,stacks,nvml,overhead";
  }
  if (mode.whole_graphs) changes["GPUSCOPE_GRAPHS"] = "whole";
  const Probed probed = prober.Run({"loops", std::to_string(loop_ms), mode.variant}, changes);
  if (!probed.status.ok()) return failed(probed.status.message());

  Timing timing;
  for (const Loop& loop : kLoops) {
    timing.unit_ns.push_back(probed.facts.value(loop.name, 0.0));
    if (timing.unit_ns.back() <= 0) return failed("the probe gave no time");
  }
  if (!mode.leaves_trace) return timing;
  // A run that recorded nothing would look cheap.
  const absl::StatusOr<model::Trace> trace = LoadTraceIn(output);
  if (!trace.ok()) return failed(trace.status().message());
  if (trace->records.operations.empty()) return failed("no GPU work was recorded");
  for (const auto& [reason, count] : trace->losses) timing.lost += count;
  timing.fell_back = mode.whole_graphs && !model::LeftOut(trace->state, base::Detail::kGraphNodes);
  const auto is_replay = [](const format::Operation& operation) { return operation.graph != 0; };
  // A snapshot may reach back no further than the last loop.
  if (!trace->state.has_snapshot() && absl::c_none_of(trace->records.operations, is_replay)) {
    return failed("no replay was recorded");
  }
  return timing;
}

}  // namespace

absl::StatusOr<std::vector<OverheadRow>> MeasureOverhead(const Prober& prober, int rounds,
                                                         int loop_ms) {
  std::vector<OverheadRow> rows;
  for (const Loop& loop : kLoops) {
    for (const Mode& mode : kModes)
      rows.push_back({loop.name, loop.unit, mode.name, {}, 0, {}, false});
  }
  // Modes take turns, so two rounds of one mode never share an off run.
  absl::StatusOr<Timing> before = TimeLoops(prober, kOff, loop_ms);
  if (!before.ok()) return before.status();
  for (size_t turn = 0; turn < rounds * std::size(kModes); ++turn) {
    const size_t mode = turn % std::size(kModes);
    const absl::StatusOr<Timing> on = TimeLoops(prober, kModes[mode], loop_ms);
    if (!on.ok()) return on.status();
    const absl::StatusOr<Timing> after = TimeLoops(prober, kOff, loop_ms);
    if (!after.ok()) return after.status();
    for (size_t loop = 0; loop < std::size(kLoops); ++loop) {
      OverheadRow& row = rows[loop * std::size(kModes) + mode];
      row.rounds.push_back({before->unit_ns[loop], on->unit_ns[loop], after->unit_ns[loop]});
      row.lost += on->lost;
      row.fell_back |= on->fell_back;
    }
    before = after;
  }
  for (size_t row = 0; row < rows.size(); ++row) {
    const size_t bare = (row / std::size(kModes) + 1) * std::size(kModes) - 1;
    if (row != bare)
      rows[row].over_bare_percent = EstimatePercentOver(rows[row].rounds, rows[bare].rounds);
  }
  return rows;
}

}  // namespace gpuscope::doctor
