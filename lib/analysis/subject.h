// One trace, with what every question about it starts from.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "analysis/idle.h"
#include "analysis/steps.h"
#include "base/call_roles.h"
#include "model/trace.h"

namespace gpuscope::analysis {

struct Subject {
  // An empty `step_name` leaves the choice of step to FindSteps.
  explicit Subject(const model::Trace& of, uint32_t position = 0, absl::string_view step_name = {});

  // Whether a gain is large enough to report: 2% of steady time.
  bool IsWorthReporting(int64_t gain_ns) const {
    return gain_ns > 0 && gain_ns >= steps.steady_ns / 50;
  }

  const model::Trace& trace;
  const uint32_t process;                       // which of the traces
  const std::vector<base::CallRole> call_role;  // by call
  const Steps steps;
  const Idle idle;
};

}  // namespace gpuscope::analysis
