// Writes what the model did as PyTorch's profiler would have recorded it.
#pragma once

#include <filesystem>
#include <vector>

#include "support/outcomes/machine.h"
#include "support/outcomes/program.h"

namespace gpuscope::testing::outcomes {

// Makes `folder`, with one file for each rank. The ranks' clocks do not agree.
void WriteTraces(const Program& program, const std::vector<Timeline>& timelines,
                 const std::filesystem::path& folder);

}  // namespace gpuscope::testing::outcomes
