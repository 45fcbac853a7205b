// Detects graph churn: CUDA graphs that are built again and again, and hardly replayed.
#pragma once

#include <optional>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/graphs/builds.h"
#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

// At most one finding, at the scope that the wasted builds share.
std::vector<Finding> FindGraphChurn(const Pricer& pricer, const GraphBuilds& builds);

struct PileUp {
  format::Interval time;
  std::vector<model::SourceLine> stack;  // where the graphs are built
};

// Set if churn made executable graphs pile up.
std::optional<PileUp> FindPileUp(const AnalysisContext& context, const GraphBuilds& builds);

}  // namespace gpuscope::analysis
