// Divides a trace into steps, times each step, and finds where warm-up ends.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

struct Step {
  uint32_t scope = 0;  // a row of records.scopes
  // Starts once the scope has begun and the previous step's GPU work has ended. Ends once the scope
  // and its own GPU work have both ended. If the scope is open from 10 to 12 ms, and the GPU runs
  // the previous step until 15 ms and this one until 25 ms, the step lasts from 15 to 25 ms.
  format::Interval time;
  bool whole = true;  // both its ends, and all its GPU work, are in the trace
  bool warm_up = false;
};

struct Steps {
  // Whether `time_ns` is after warm-up, and before the last step and the last GPU operation have
  // ended.
  bool IsSteady(int64_t time_ns) const {
    return steady_from_ns <= time_ns && time_ns < steady_to_ns;
  }

  std::string name;                 // of the scope; empty if there are no steps
  std::vector<Step> all;            // in the order in which they began
  std::vector<uint32_t> call_step;  // by call: a position in `all`, or kNoRow
  int64_t steady_from_ns = 0;
  int64_t steady_to_ns = format::kMaxTimeNs;
  int64_t steady_ns = 0;  // the time that gains are measured against
};

// `name` is the name or path of the step's scope. If it is empty, the scope is chosen
// automatically.
Steps FindSteps(const model::Trace& trace, absl::string_view name);

}  // namespace gpuscope::analysis
