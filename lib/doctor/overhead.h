// Measures what each way of recording adds to three loops on the first device.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "doctor/estimate.h"
#include "doctor/prober.h"

namespace gpuscope::doctor {

struct OverheadRow {
  std::string loop;
  std::string unit;  // what the times are for: a launch or a replay
  std::string mode;
  std::vector<Round> rounds;
  uint64_t lost = 0;  // the mode's losses, over all loops; dropping is cheaper than recording
  std::optional<Estimate> over_bare_percent;  // empty for the bare client itself
  bool fell_back = false;  // whole graphs were asked for, and their nodes were traced
};

// Ordered by loop, then mode. `rounds` is at least 2.
absl::StatusOr<std::vector<OverheadRow>> MeasureOverhead(const Prober& prober, int rounds,
                                                         int loop_ms);

}  // namespace gpuscope::doctor
