// Measures the time that each recording mode adds to three benchmark loops on the first device.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/doctor/estimate.h"
#include "tools/doctor/probe_runner.h"

namespace gpuscope::doctor {

struct OverheadRow {
  std::string loop;
  std::string unit;  // what the times are for: a launch or a replay
  std::string mode;
  std::vector<Round> rounds;
  uint64_t lost = 0;  // the mode's losses, over all loops; dropping is cheaper than recording
  std::optional<Estimate> over_bare_percent;  // empty for bare_cupti, or if it has no rounds
  bool fell_back = false;  // the mode asked for whole graphs, but CUPTI traced their nodes
};

struct Overhead {
  std::vector<OverheadRow> rows;                // by loop, then mode; each has at least one round
  std::map<std::string, std::string> failures;  // by mode: the error message
};

// A mode that fails keeps its finished rounds, and is not run again. If an off run fails, the whole
// measurement ends. `on_progress` receives the results so far, after each round and each failure.
Overhead MeasureOverhead(const ProbeRunner& runner, int rounds, int loop_ms,
                         const std::function<void(const Overhead&)>& on_progress);

}  // namespace gpuscope::doctor
