#include "tools/export/sqlite/findings.h"

#include <optional>

#include "absl/algorithm/container.h"
#include "core/model/stacks.h"
#include "tools/report/finding_wording.h"

namespace gpuscope::exporter {
namespace {

bool HasCollectives(const model::Trace& trace) {
  return absl::c_any_of(trace.records.operations, [&](const format::Operation& operation) {
    return trace.ShapeOf(operation).collective != 0;
  });
}

}  // namespace

absl::Status FindingWriter::Add(int64_t trace_id, const Origin& origin, model::Trace trace) {
  // The report reads each trace on its own clock.
  collectives::ShiftTrace(trace, -origin.offset.offset_ns);
  std::optional<analysis::SummaryBuilder> alone;
  analysis::SummaryBuilder& builder = HasCollectives(trace) ? job_ : alone.emplace(step_);
  if (trace.state.has_snapshot()) {
    absl::Status status = origin.for_each_snapshot(
        trace.window, [&](const std::string& file, model::Trace&& snapshot) {
          builder.AddSnapshotOfNextTrace(file, snapshot);
        });
    if (!status.ok()) return status;
  }
  builder.Add(origin.file, trace);
  if (alone) {
    Write(alone->Finish(), {trace_id});
  } else {
    job_trace_ids_.push_back(trace_id);
  }
  return absl::OkStatus();
}

void FindingWriter::Finish() { Write(job_.Finish(), job_trace_ids_); }

void FindingWriter::Write(const analysis::Summary& summary, const std::vector<int64_t>& trace_ids) {
  for (const analysis::Finding& finding : summary.findings) {
    const int64_t id = next_id_++;
    const report::FindingWording wording = report::DescribeFinding(finding);
    const std::string source = model::FirstPlaceName(finding.stack);
    const bool has_gain = finding.gain.has_value();
    const replay::Prediction gain = finding.gain.value_or(replay::Prediction());
    out_.Insert("findings",
                {id, trace_ids[finding.process], finding.id,
                 analysis::FindingKindName(finding.kind), TextOrNull(finding.scope),
                 TextOrNull(source), finding.count, ValueIf(has_gain, gain.total.ns),
                 ValueIf(has_gain, gain.total.low_ns), ValueIf(has_gain, gain.total.high_ns),
                 ValueIf(has_gain, gain.per_step.ns), wording.message, wording.advice});
    for (const uint32_t process : finding.other_processes) {
      out_.Insert("finding_traces", {id, trace_ids[process]});
    }
  }
}

}  // namespace gpuscope::exporter
