// Adds the HTML report's charts for findings that depend on several traces, such as a slow rank.
// Those findings and their order are known only after all traces have been read, when most are no
// longer in memory.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/charts/chart_data.h"
#include "tools/analysis/summary.h"
#include "tools/cli/commands.h"

namespace gpuscope::cli {

// Keeps the last trace in memory, and loads any other again from its file. A pipe cannot be read
// again, so a finding about such a trace gets no chart.
class CrossTraceCharts {
 public:
  explicit CrossTraceCharts(const ReportOptions& options) : options_(options) {}

  // Call it for each trace of the summary, in order.
  void Add(model::Trace&& trace);
  void Draw(const analysis::Summary& summary, const analysis::FixLog& fixes,
            analysis::ChartData& charts) &&;

 private:
  std::optional<model::Trace> TakeOrReload(const analysis::Summary& summary, uint32_t process);

  const ReportOptions& options_;
  std::vector<model::Window> windows_;  // by trace
  std::optional<model::Trace> last_;
};

}  // namespace gpuscope::cli
