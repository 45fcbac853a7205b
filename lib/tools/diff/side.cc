#include "tools/diff/side.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/loss.h"

namespace gpuscope::diff {

size_t Side::AssignRun(const std::string& file, const pb::Process& process) {
  if (std::exchange(last_file_, file) == file && !traces_.empty()) return traces_.back().run;
  return runs_by_rank_[process.has_rank() ? std::optional(process.rank()) : std::nullopt]++;
}

void Side::RecordConditions(const model::Trace& trace) {
  const pb::State& state = trace.state;
  absl::flat_hash_set<uint32_t> used;
  for (const format::Operation& operation : trace.records.operations)
    used.insert(trace.ShapeOf(operation).device);
  for (const pb::Device& device : state.devices()) {
    if (used.contains(device.index()) && !device.name().empty())
      conditions_["devices"].insert(device.name());
  }
  conditions_["numbers of devices"].insert(absl::StrCat(used.size()));
  conditions_["profilers"].insert(state.imported_from().empty() ? "gpuscope"
                                                                : state.imported_from());
  const auto record_if_known = [&](const char* topic, uint32_t number) {
    if (number != 0) conditions_[topic].insert(absl::StrCat(number));
  };
  record_if_known("world sizes", state.process().world_size());
  record_if_known("CUPTI versions", state.cupti().version());
  record_if_known("driver versions", state.cupti().driver_version());
  if (state.imported_from().empty()) {
    conditions_["settings of GPUSCOPE_API_CALLS"].insert(state.cupti().all_api_calls() ? "all"
                                                                                       : "default");
  }
  const auto& left_out = state.cupti().left_out();
  conditions_["things left out"].insert(left_out.empty() ? "nothing"
                                                         : absl::StrJoin(left_out, "+"));
  conditions_["ways of timing kernels"].insert(state.cupti().hardware_tracing() ? "hardware"
                                                                                : "software");
}

void Side::Add(const std::string& file, const model::Trace& trace) {
  // Even from a trace that is skipped, since the loss may be why it has no GPU work.
  for (const auto& [reason, count] : trace.losses) losses_.insert(reason);
  const analysis::AnalysisContext context(trace, 0, step_name_);
  TraceProfiles trace_profiles;
  for (const Basis basis : {Basis::kSteps, Basis::kSequence, Basis::kWholeRun}) {
    trace_profiles.profiles[static_cast<size_t>(basis)] =
        MakeProfiles(context, CutIntoUnits(context, basis));
  }
  if (trace_profiles.profiles.back()[0].time.mean_ns <= 0) return;
  trace_profiles.run = AssignRun(file, trace.state.process());
  traces_.push_back(std::move(trace_profiles));
  RecordConditions(trace);
  if (!context.steps.name.empty()) step_names_.insert(context.steps.name);
}

void Side::AddUnreadable(const analysis::UnreadableFile& file) {
  losses_.emplace(base::LossName(base::Loss::kUnreadableFile));
  unreadable_files_.push_back(file);
}

bool Side::Has(Basis basis) const {
  return absl::c_all_of(traces_, [&](const TraceProfiles& trace) {
    return trace.profiles[static_cast<size_t>(basis)][0].time.mean_ns > 0;
  });
}

std::vector<Profile> Side::Runs(Basis basis, Averaging averaging) const {
  std::map<size_t, std::vector<const Profile*>> by_run;
  for (const TraceProfiles& trace : traces_) {
    by_run[trace.run].push_back(
        &trace.profiles[static_cast<size_t>(basis)][static_cast<size_t>(averaging)]);
  }
  std::vector<Profile> runs;
  runs.reserve(by_run.size());
  for (const auto& [run, profiles] : by_run) runs.push_back(MeanProfile(profiles));
  return runs;
}

Profile MeanProfile(const std::vector<const Profile*>& profiles) {
  const auto count = static_cast<double>(profiles.size());
  Profile mean;
  for (const Profile* profile : profiles) {
    mean.time.samples = std::max(mean.time.samples, profile->time.samples);
    mean.time.degrees_of_freedom =
        std::max(mean.time.degrees_of_freedom, profile->time.degrees_of_freedom);
    mean.time.mean_ns += profile->time.mean_ns / count;
    mean.time.variance_ns2 += profile->time.variance_ns2 / count;
    for (const auto& [key, amount] : profile->parts) {
      Amount& part = mean.parts[key];
      part.ns += amount.ns / count;
      part.count += amount.count / count;
    }
  }
  return mean;
}

}  // namespace gpuscope::diff
