// JSON for why a snapshot was saved.
#include "absl/strings/ascii.h"
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

using analysis::HungThread;
using analysis::OpenScope;
using analysis::PartChange;
using analysis::SlowRun;
using analysis::SnapshotSummary;
using analysis::UnfinishedLaunch;

Json DescribePart(const PartChange& part) {
  static constexpr const char* kKinds[] = {"operation", "call", "host_code"};
  return {{"kind", kKinds[static_cast<size_t>(part.kind)]},
          {"name", TextOrNull(part.name)},
          {"scope", Text(part.scope)},
          {"stack", StackJson(part.stack)},
          {"ns", part.ns},
          {"typical_ns", part.typical_ns},
          {"delta_ns", part.delta_ns()},
          {"count", part.count},
          {"typical_count", part.typical_count},
          {"gpu_idle_ns", part.gpu_idle_ns},
          {"gpu_ran", TextOrNull(part.gpu_ran)},
          {"bytes", part.bytes == 0 ? Json() : Json(part.bytes)}};
}

Json DescribeSlowRun(const SlowRun& run) {
  return {{"scope", Text(run.scope)},
          {"thread", run.thread},
          {"ns", run.ns},
          {"whole", run.whole},
          {"compared", run.compared},
          {"typical_ns", run.compared == 0 ? Json() : Json(run.typical_ns)},
          {"parts", List(run.parts, DescribePart)}};
}

Json DescribeOpenScope(const OpenScope& scope) {
  return {{"name", Text(scope.name)},
          {"kind", scope.is_range ? "range" : "scope"},
          {"open_ns", scope.open_ns},
          {"began_earlier", scope.began_earlier}};
}

Json DescribeThread(const HungThread& thread) {
  return {{"thread", thread.thread},
          {"name", TextOrNull(thread.name)},
          {"scope", Text(thread.scope)},
          {"open_scopes", List(thread.scopes, DescribeOpenScope)},
          {"call", TextOrNull(thread.call)},
          {"blocked_ns", thread.call.empty() ? Json() : Json(thread.blocked_ns)},
          {"stack", StackJson(thread.stack)}};
}

Json DescribeLaunch(const UnfinishedLaunch& launch) {
  return {{"name", TextOrNull(launch.name)},
          {"device", OrNull(launch.device)},
          {"stream", OrNull(launch.stream)},
          {"call", TextOrNull(launch.call)},
          {"thread", launch.age_ns ? Json(launch.thread) : Json()},
          {"age_ns", OrNull(launch.age_ns)},
          {"scope", Text(launch.scope)},
          {"stack", StackJson(launch.stack)}};
}

Json DescribeHang(const analysis::Hang& hang, pb::Snapshot::ForcedFlush flush) {
  return {{"forced_flush", absl::AsciiStrToLower(pb::Snapshot::ForcedFlush_Name(flush))},
          {"threads", List(hang.threads, DescribeThread)},
          {"launches", List(hang.launches, DescribeLaunch)}};
}

Json DescribeCrash(const analysis::Hang& end) {
  return {{"threads", List(end.threads, DescribeThread)},
          {"launches", List(end.launches, DescribeLaunch)}};
}

Json DescribeSnapshot(const SnapshotSummary& snapshot) {
  const pb::Snapshot& trigger = snapshot.trigger;
  const bool has_scope = !trigger.scope().empty() || trigger.trigger() == pb::Snapshot::SLOW_STEP;
  return {{"process", snapshot.process},
          {"file", Text(snapshot.file)},
          {"trigger", absl::AsciiStrToLower(pb::Snapshot::Trigger_Name(trigger.trigger()))},
          {"reason", Text(trigger.reason())},
          {"time_ns", trigger.time_ns()},
          {"scope", TextOrNull(trigger.scope())},
          {"scope_ns", has_scope ? Json(trigger.scope_duration_ns()) : Json()},
          {"limit_ns", trigger.limit_ns() == 0 ? Json() : Json(trigger.limit_ns())},
          {"expected_ns", trigger.expected_ns() == 0 ? Json() : Json(trigger.expected_ns())},
          {"window_ns", trigger.window_ns()},
          {"reach_ns", snapshot.reach_ns},
          {"suppressed", trigger.suppressed()},
          {"slow_run", snapshot.slow_run ? DescribeSlowRun(*snapshot.slow_run) : Json()},
          {"cause", snapshot.cause ? SlowCauseJson(*snapshot.cause) : Json()},
          {"hang", snapshot.hang && !snapshot.is_crash()
                       ? DescribeHang(*snapshot.hang, trigger.forced_flush())
                       : Json()},
          {"crash", snapshot.hang && snapshot.is_crash() ? DescribeCrash(*snapshot.hang) : Json()}};
}

}  // namespace

Json SnapshotJson(const std::vector<SnapshotSummary>& snapshots) {
  return {{"snapshots", List(snapshots, DescribeSnapshot)}};
}

}  // namespace gpuscope::report
