#include "tools/import/missing/missing_work.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "tools/import/missing/invalid_times.h"
#include "tools/import/missing/launches.h"

namespace gpuscope::import {
namespace {

bool HasLoss(const model::Trace& trace, base::Loss loss) {
  return trace.losses.contains(std::string(base::LossName(loss)));
}

void CountLoss(model::Trace& trace, base::Loss loss, uint64_t count) {
  if (count > 0) trace.losses[std::string(base::LossName(loss))] += count;
}

// Add times in order of their starts. Those that overlap become one row.
void AddLostTime(format::Records& records, base::Loss loss, format::Interval time) {
  const uint32_t reason = records.strings.Intern(base::LossName(loss));
  if (records.losses.empty() || records.losses.back().reason != reason ||
      records.losses.back().end_ns() < time.start_ns) {
    records.losses.push_back({time, 0, reason});
  }
  format::Loss& row = records.losses.back();
  row.duration_ns = std::max(row.duration_ns, time.end_ns() - row.start_ns);
  ++row.count;
}

// Returns the number of launches that were not counted as another loss already.
uint64_t MarkLostLaunches(model::Trace& trace, const absl::flat_hash_set<uint64_t>& untimed) {
  const bool is_cut = HasLoss(trace, base::Loss::kCutShort);
  uint64_t missing = 0;
  for (const LostLaunch& launch : FindLostLaunches(trace)) {
    const base::Loss loss = untimed.contains(launch.correlation) ? base::Loss::kInvalidTimestamps
                            : is_cut                             ? base::Loss::kCutShort
                                                                 : base::Loss::kGpuRecordsMissing;
    AddLostTime(trace.records, loss, launch.time);
    missing += loss == base::Loss::kGpuRecordsMissing ? 1 : 0;
  }
  CountLoss(trace, base::Loss::kGpuRecordsMissing, missing);
  return missing;
}

int64_t EndOfLastCall(const format::Records& records) {
  int64_t end_ns = 0;
  for (const format::Call& call : records.calls) end_ns = std::max(end_ns, call.end_ns());
  return end_ns;
}

// When its buffers are full, Kineto stops tracing CUDA but goes on recording operators, and usually
// says so only on stderr. One step with no call may be the stub that follows the last prof.step().
bool StepsGoOnWithoutCuda(const model::Trace& trace, int64_t last_call_ns) {
  const format::Records& records = trace.records;
  absl::flat_hash_set<uint32_t> steps;
  for (size_t row = 0; row < records.scopes.size(); ++row) {
    const uint32_t parent = trace.scope_parent[row];
    if (parent == model::kNoRow || records.scopes[parent].start_ns <= last_call_ns) continue;
    if (records.strings[records.sites[records.scopes[parent].site].name] == "ProfilerStep")
      steps.insert(parent);
  }
  return steps.size() >= 2;
}

// The cause as far as the records show it.
std::string WhyNoGpuWork(const model::Trace& trace, uint64_t lost_launches,
                         const Recording& recording) {
  if (HasLoss(trace, base::Loss::kCutShort)) return "the file is cut short";
  if (HasLoss(trace, base::Loss::kInvalidTimestamps)) return "its records have no usable times";
  if (lost_launches > 0) {
    return absl::StrCat("GPU tracing failed, for it has ", lost_launches,
                        lost_launches == 1 ? " launch" : " launches",
                        " and no kernel; check that no other profiler is running, and that this "
                        "one supports the driver and the GPU");
  }
  if (trace.records.calls.empty()) {
    return absl::StrCat("it has no CUDA calls either; record with ", recording.how_to_trace_cuda,
                        ", and if that was set, look for the profiler's errors on stderr");
  }
  return "no launch was recorded; check that the recording covers the work, and that the "
         "work runs on the GPU";
}

// The text after "GPU work is missing: ", or nothing if the losses say all that is known.
std::string DescribeProblem(const model::Trace& trace, uint64_t lost_launches,
                            const Recording& recording) {
  const Diagnostics& diagnostics = recording.diagnostics;
  const bool has_message = !diagnostics.Explanation().empty();
  std::string says = absl::StrCat(trace.state.imported_from(), " says ", diagnostics.Explanation());
  if (trace.records.operations.empty()) {
    const bool needs_no_guess = diagnostics.NamesCause() && lost_launches == 0;
    return absl::StrCat("the trace has no GPU work; ",
                        needs_no_guess ? "" : WhyNoGpuWork(trace, lost_launches, recording),
                        has_message && !needs_no_guess ? "; " : "", has_message ? says : "");
  }
  if (!has_message || (lost_launches == 0 && diagnostics.losses().empty())) return "";
  return lost_launches > 0 || diagnostics.TellsOfFailure() ? says : "perhaps, since " + says;
}

void MarkEarlyStop(model::Trace& trace) {
  if (trace.records.calls.empty() || trace.records.operations.empty()) return;
  const int64_t last_call_ns = EndOfLastCall(trace.records);
  if (!HasLoss(trace, base::Loss::kProfilerStopped)) {
    if (HasLoss(trace, base::Loss::kCutShort) || !StepsGoOnWithoutCuda(trace, last_call_ns)) return;
    CountLoss(trace, base::Loss::kProfilerStopped, 1);
  }
  AddLostTime(trace.records, base::Loss::kProfilerStopped,
              {last_call_ns, trace.state.until_ns() - last_call_ns});
}

void MarkMissingWork(model::Trace& trace, const absl::flat_hash_set<uint64_t>& untimed,
                     const Recording& recording) {
  const uint64_t lost_launches = MarkLostLaunches(trace, untimed);
  if (trace.records.operations.empty()) {
    const bool shows_failure =
        lost_launches > 0 || !untimed.empty() || recording.diagnostics.TellsOfFailure();
    if (recording.file_has_gpu_work && !shows_failure) return;
    if (!HasLoss(trace, base::Loss::kCutShort)) CountLoss(trace, base::Loss::kNoGpuWork, 1);
  }
  for (const auto& [loss, count] : recording.diagnostics.losses()) CountLoss(trace, loss, count);
  MarkEarlyStop(trace);
  trace.state.mutable_cupti()->set_problem(DescribeProblem(trace, lost_launches, recording));
}

}  // namespace

absl::StatusOr<model::Trace> BuildCheckedTrace(ImportedRecords imported,
                                               const Recording& recording) {
  RemoveInvalidTimes(imported);
  const absl::flat_hash_set<uint64_t> untimed(imported.untimed_operations.begin(),
                                              imported.untimed_operations.end());
  absl::StatusOr<model::Trace> trace = BuildImportedTrace(std::move(imported), recording.origin_ns);
  if (trace.ok()) MarkMissingWork(*trace, untimed, recording);
  return trace;
}

}  // namespace gpuscope::import
