// Measures what each way of recording adds to three loops on the first device.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/doctor/estimate.h"
#include "tools/doctor/prober.h"

namespace gpuscope::doctor {

struct OverheadRow {
  std::string loop;
  std::string unit;  // what the times are for: a launch or a replay
  std::string mode;
  std::vector<Round> rounds;
  uint64_t lost = 0;  // the mode's losses, over all loops; dropping is cheaper than recording
  std::optional<Estimate> over_bare_percent;  // empty for the bare client, or without it
  bool fell_back = false;  // whole graphs were asked for, and their nodes were traced
};

struct Overhead {
  std::vector<OverheadRow> rows;                // by loop, then mode; each has at least one round
  std::map<std::string, std::string> failures;  // why, by mode
};

// A mode that fails keeps its rounds so far and gets no more; a failed off run ends them all.
// `on_progress` sees all that is known after each run.
Overhead MeasureOverhead(const Prober& prober, int rounds, int loop_ms,
                         const std::function<void(const Overhead&)>& on_progress);

}  // namespace gpuscope::doctor
