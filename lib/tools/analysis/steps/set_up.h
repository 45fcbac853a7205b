// Lists the work that a program does to get ready: loading code, allocating and building graphs.
#pragma once

#include <cstdint>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

struct SetUp : format::Interval {
  WarmUpEvidence kind = WarmUpEvidence::kLoading;
};

// In order of their starts. Scopes that are named as warm-up are among them.
std::vector<SetUp> ListSetUp(const model::Trace& trace);

}  // namespace gpuscope::analysis
