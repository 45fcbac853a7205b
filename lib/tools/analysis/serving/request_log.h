// Follows each request through a trace: when it came, how long it queued, and when its tokens came.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/context.h"

namespace gpuscope::analysis {

struct TracedRequest {
  std::string id;
  uint32_t scope = model::kNoRow;         // its range, or else the first scope with its id
  format::Interval life;                  // from the first scope or range with its id to the last
  bool has_start = true, has_end = true;  // whether the trace holds them
  std::optional<int64_t> queued_ns;
  std::vector<int64_t> tokens_ns;  // when the host had each
};

// In order of arrival. A range that repeats an earlier one's name and id is a new request.
std::vector<TracedRequest> FollowRequests(const AnalysisContext& context);

}  // namespace gpuscope::analysis
