// Draws the findings that rest on several traces, and so are known only once all have been read.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/charts/chart_data.h"
#include "tools/analysis/summary.h"
#include "tools/cli/commands.h"

namespace gpuscope::cli {

// Holds on to the last trace, and reads any other again. A pipe cannot be, and a finding about it
// then goes without a picture.
class CrossTraceCharts {
 public:
  explicit CrossTraceCharts(const ReportOptions& options) : options_(options) {}

  // Each trace of the summary, in order.
  void Add(model::Trace&& trace);
  void Draw(const analysis::Summary& summary, analysis::ChartData& pictures) &&;

 private:
  std::optional<model::Trace> Take(const analysis::Summary& summary, uint32_t process);

  const ReportOptions& options_;
  std::vector<model::Window> windows_;  // by trace
  std::optional<model::Trace> last_;
};

}  // namespace gpuscope::cli
