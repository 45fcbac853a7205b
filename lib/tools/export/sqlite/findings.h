// Writes the findings of traces into the tables `findings` and `finding_traces`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/model/trace.h"
#include "tools/analysis/summary.h"
#include "tools/export/sqlite/output.h"
#include "tools/export/writer.h"

namespace gpuscope::exporter {

// Each trace is analysed alone and then forgotten, so that memory does not grow with their number.
// Traces with collectives may be ranks of one job, so those are analysed together.
class FindingWriter {
 public:
  FindingWriter(const std::string& step, SqliteOutput& out) : step_(step), out_(out), job_(step) {}

  absl::Status Add(int64_t trace_id, const Origin& origin, model::Trace trace);
  void Finish();

 private:
  // `trace_ids` is by process.
  void Write(const analysis::Summary& summary, const std::vector<int64_t>& trace_ids);

  const std::string step_;
  SqliteOutput& out_;
  analysis::SummaryBuilder job_;
  std::vector<int64_t> job_trace_ids_;
  int64_t next_id_ = 1;
};

}  // namespace gpuscope::exporter
