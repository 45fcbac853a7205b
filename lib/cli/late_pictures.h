// Draws the findings that rest on several traces, and so are known only once all have been read.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/pictures.h"
#include "analysis/summary.h"
#include "cli/commands.h"
#include "model/trace.h"

namespace gpuscope::cli {

// Holds on to the last trace, and reads any other again. A pipe cannot be, and a finding about it
// then goes without a picture.
class LatePictures {
 public:
  explicit LatePictures(const ReportOptions& options) : options_(options) {}

  // Each trace of the summary, in order.
  void Add(model::Trace&& trace);
  void Draw(const analysis::Summary& summary, analysis::Pictures& pictures) &&;

 private:
  std::optional<model::Trace> Take(const analysis::Summary& summary, uint32_t process);

  const ReportOptions& options_;
  std::vector<model::Window> windows_;  // by trace
  std::optional<model::Trace> last_;
};

}  // namespace gpuscope::cli
