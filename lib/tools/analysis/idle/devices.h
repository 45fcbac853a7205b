// Sums each device's busy time, and its idle time by cause.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tools/analysis/context.h"

namespace gpuscope::analysis {

struct DeviceStats {
  uint32_t process = 0;  // the index of the trace
  uint32_t index = 0;
  std::string name;
  std::string uuid;               // as nvidia-smi prints it; empty if unknown
  std::vector<uint32_t> streams;  // those that ran something, in order
  uint64_t operations = 0;
  int64_t span_ns = 0;           // from the first operation's start to the last one's end
  int64_t busy_ns = 0;           // the union of its operations
  IdleByCause idle_ns{};         // adds up to the span less the busy time
  IdleByCause steady_idle_ns{};  // the part of `idle_ns` in steady time
  // Idle time whose cause is kHostCode, by the path of the innermost scope.
  std::map<std::string, int64_t> host_code_ns;
};

// Every device that the process could see, used or not, by index.
std::vector<DeviceStats> MeasureDevices(const AnalysisContext& context);

}  // namespace gpuscope::analysis
