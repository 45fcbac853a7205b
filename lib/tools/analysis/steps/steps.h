// What is a step of this program, how long did each take, and where does warm-up end?
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

struct Step {
  uint32_t scope = 0;  // its row
  // From the later of its start and the end of the GPU work before it, to the later of its end and
  // the end of its own GPU work.
  format::Interval time;
  bool whole = true;  // both its ends, and all its GPU work, are in the trace
  bool warm_up = false;
};

struct Steps {
  // Whether what began at this time belongs to neither warm-up nor the end of the program.
  bool IsSteady(int64_t time_ns) const {
    return steady_from_ns <= time_ns && time_ns < steady_to_ns;
  }

  std::string name;                 // empty if there are none
  std::vector<Step> all;            // in the order in which they began
  std::vector<uint32_t> call_step;  // by call: a position in `all`, or kNoRow
  int64_t steady_from_ns = 0;
  int64_t steady_to_ns = format::kMaxTimeNs;
  int64_t steady_ns = 0;  // the time that gains are measured against
};

Steps FindSteps(const model::Trace& trace, absl::string_view name);

}  // namespace gpuscope::analysis
