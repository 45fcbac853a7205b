// Finds the steps that launch one by one the kernels that other steps replay as a graph.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/analysis/context.h"

namespace gpuscope::analysis {

struct GraphMisses {
  enum class Use : uint8_t { kNeither, kHit, kMiss };

  Use OfStep(uint32_t step) const { return steps.empty() ? Use::kNeither : steps[step]; }

  uint32_t path = 0;  // of the scope inside the step that launches the graphs, if there is one
  int64_t usual_miss_ns = 0;  // the median time of the misses; 0 if they are under three
  // Both are empty if there are no misses.
  std::vector<Use> steps;
  std::vector<bool> calls;  // whether each is a launch that a graph would have replaced
};

GraphMisses FindGraphMisses(const AnalysisContext& context);

}  // namespace gpuscope::analysis
