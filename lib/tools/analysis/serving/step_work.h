// Lists the GPU work of each step, and says how long that work usually takes.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "tools/analysis/context.h"

namespace gpuscope::analysis {

class StepWork {
 public:
  explicit StepWork(const AnalysisContext& context);

  // Rows of operations, in order of start.
  absl::Span<const uint32_t> Of(uint32_t step) const {
    return absl::MakeConstSpan(rows_).subspan(first_[step], first_[step + 1] - first_[step]);
  }
  // The thread for which the step's work was launched.
  uint32_t ThreadOf(uint32_t step) const;
  // kNoId if the step uses several devices, or none.
  uint32_t DeviceOf(uint32_t step) const;

  // The median time of the operations with the same kernel and grid, or size, or graph.
  int64_t UsualNs(uint32_t operation);
  double UsualNsOfStep(uint32_t step);

 private:
  void FindUsualTimes();

  const AnalysisContext& context_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> first_;    // by step, and one more: a position in `rows_`
  std::vector<int64_t> usual_ns_;  // by operation; empty until it is needed
};

}  // namespace gpuscope::analysis
