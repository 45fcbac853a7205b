#include "tools/doctor/trace_checks.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/clock.h"
#include "core/base/loss.h"
#include "core/base/text.h"
#include "core/model/names.h"
#include "tools/doctor/known_work.h"

namespace gpuscope::doctor {
namespace {

using absl::StrCat;
using model::kNoRow;

// CUPTI maps the GPU's clock to the host's by interpolation.
constexpr int64_t kClockToleranceNs = 2 * base::kMillisecondNs;

// Amounts by description, such as {"spin kernels", 3}.
using Tally = std::map<std::string, uint64_t>;

// Counts what the trace has on `device` inside the scope "device N/`scope`".
Tally TallyScope(const model::Trace& trace, uint32_t device, const std::string& scope) {
  const format::Records& records = trace.records;
  const std::string path = StrCat("device ", device, "/", scope);
  const auto is_inside = [&](uint32_t call) {
    return call != kNoRow &&
           model::PathName(records, trace.PathOfScope(trace.call_scope[call])) == path;
  };
  Tally found;
  for (size_t row = 0; row < records.operations.size(); ++row) {
    const format::Operation& operation = records.operations[row];
    const format::Shape& shape = trace.ShapeOf(operation);
    if (shape.device != device || model::PathName(records, trace.operation_path[row]) != path)
      continue;
    if (shape.kind == pb::OPERATION_KERNEL) {
      ++found[StrCat(records.strings[shape.name], operation.graph == 0 ? " kernels" : " nodes")];
    } else {
      // Counted in bytes, because the driver may split a copy into several.
      found[StrCat("bytes of ", model::OperationName(records, shape))] += shape.bytes;
    }
  }
  for (const model::Wait& wait : trace.waits) {
    if (is_inside(wait.call)) ++found[std::string(model::SyncName(wait.sync.kind))];
  }
  std::set<uint64_t> correlations;
  for (uint32_t call = 0; call < records.calls.size(); ++call) {
    if (!is_inside(call)) continue;
    ++found[StrCat("calls of ", records.strings[records.calls[call].name])];
    correlations.insert(records.calls[call].correlation);
  }
  for (const format::MemoryEvent& event : records.memory) {
    if (event.device != device || correlations.count(event.correlation) == 0) continue;
    if (event.action == pb::MEMORY_ALLOCATE) found["bytes allocated"] += event.bytes;
    if (event.action == pb::MEMORY_FREE) ++found["frees"];
  }
  return found;
}

Check CheckTally(const model::Trace& trace, int device_count, const std::string& name,
                 const std::string& scope, const Tally& expected, const std::string& summary) {
  std::vector<std::string> differences;
  for (int device = 0; device < device_count; ++device) {
    Tally found = TallyScope(trace, device, scope);
    for (const auto& [description, amount] : expected) {
      if (found[description] == amount) continue;
      differences.push_back(StrCat("device ", device, " has ", found[description], " ", description,
                                   ", not ", amount));
    }
  }
  if (differences.empty()) return Passed(name, summary);
  return Failed(name, absl::StrJoin(differences, "; "), kReportBugRemedy);
}

Check CheckLosses(const model::Trace& trace) {
  if (trace.losses.empty()) return Passed("trace", "complete, with nothing lost");
  std::vector<std::string> counts;
  std::vector<absl::string_view> explanations;
  for (const auto& [reason, count] : trace.losses) {
    counts.push_back(StrCat(reason, " (", count, ")"));
    explanations.push_back(base::ExplainLoss(reason));
  }
  return Failed("trace", StrCat("data was lost: ", absl::StrJoin(counts, ", ")),
                StrCat(absl::StrJoin(explanations, "; "), "; if it persists, ", kReportBugRemedy));
}

// The scope "kernels" waits for its kernels, so they must lie inside it, however busy the machine
// is.
Check CheckClocks(const model::Trace& trace, int device_count) {
  const auto failed = [](const std::string& detail) {
    return Failed(
        "clocks", detail,
        StrCat("check that nothing steps the system clock; otherwise ", kReportBugRemedy));
  };
  std::map<uint32_t, size_t> seen_on_device;
  size_t timed = 0;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Operation& kernel = trace.records.operations[row];
    if (!absl::EndsWith(model::PathName(trace.records, trace.operation_path[row]), "/kernels"))
      continue;
    const size_t index = seen_on_device[trace.ShapeOf(kernel).device]++;
    if (index >= std::size(known_work::kSpinsNs) || trace.ScopeOf(row) == kNoRow) continue;
    ++timed;
    if (const int64_t spin_ns = known_work::kSpinsNs[index];
        kernel.duration_ns < spin_ns * 9 / 10) {
      return failed(StrCat("a kernel that spins for ", base::FormatDuration(spin_ns), " lasted ",
                           base::FormatDuration(kernel.duration_ns)));
    }
    const format::Scope& scope = trace.records.scopes[trace.ScopeOf(row)];
    const int64_t outside_ns =
        std::max(scope.start_ns - kernel.start_ns, kernel.end_ns() - scope.end_ns());
    if (outside_ns > kClockToleranceNs) {
      return failed(StrCat("a kernel lies ", base::FormatDuration(outside_ns),
                           " outside the scope that launched it and waited for it"));
    }
  }
  if (timed < device_count * std::size(known_work::kSpinsNs))
    return Failed("clocks", "the kernels that test the clocks are missing", kReportBugRemedy);
  return Passed("clocks", "kernels last as long as they spin, and lie inside their scopes");
}

}  // namespace

Checks CheckKnownWork(const model::Trace& trace, int device_count) {
  // After a problem with CUPTI, the other checks would all fail for that same reason.
  if (const std::string& problem = trace.state.cupti().problem(); !problem.empty())
    return {
        Failed("trace", problem, StrCat("try another release of CUPTI, or ", kReportBugRemedy))};
  const auto check_tally = [&](const std::string& name, const std::string& scope,
                               const Tally& expected, const std::string& summary) {
    return CheckTally(trace, device_count, name, scope, expected, summary);
  };
  return {
      CheckLosses(trace),
      check_tally("kernels", "kernels", {{"spin kernels", std::size(known_work::kSpinsNs)}},
                  "each is on its device and under the scope that launched it"),
      check_tally("copies", "copies",
                  {{"bytes of Memcpy HtoD (Pinned -> Device)", known_work::kPinnedUploadBytes},
                   {"bytes of Memcpy HtoD (Pageable -> Device)", known_work::kPageableUploadBytes},
                   {"bytes of Memcpy DtoD (Device -> Device)", known_work::kDeviceCopyBytes},
                   {"bytes of Memcpy DtoH (Device -> Pinned)", known_work::kDownloadBytes},
                   {"bytes of Memset (Device)", known_work::kFillBytes}},
                  "each has its size, direction and kind of memory"),
      // The context sync is counted by its call, because CUPTI 13.0 gives it no sync record.
      check_tally("syncs", "syncs",
                  {{std::string(model::SyncName(pb::SYNC_EVENT)), 1},
                   {std::string(model::SyncName(pb::SYNC_STREAM)), 1},
                   {"calls of cuCtxSynchronize", 1}},
                  "waits on an event, a stream and the context are recorded"),
      check_tally("allocations", "allocations",
                  {{"bytes allocated", known_work::kAllocationBytes}, {"frees", 1}},
                  "an allocation and its release are recorded"),
      check_tally("graph", "graph/captured",
                  {{"spin nodes", known_work::kGraphNodes * known_work::kGraphReplays}},
                  "each replayed node is under the scope that it was captured in"),
      CheckClocks(trace, device_count)};
}

}  // namespace gpuscope::doctor
