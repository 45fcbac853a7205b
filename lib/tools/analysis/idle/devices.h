// How busy was each device?
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tools/analysis/context.h"

namespace gpuscope::analysis {

struct DeviceUse {
  uint32_t process = 0;  // which of the traces
  uint32_t index = 0;
  std::string name;
  std::string uuid;               // as nvidia-smi prints it; empty if unknown
  std::vector<uint32_t> streams;  // those that ran something, in order
  uint64_t operations = 0;
  int64_t span_ns = 0;           // from its first operation's start to its last one's end
  int64_t busy_ns = 0;           // the union of its operations
  IdleByCause idle_ns{};         // adds up to the span less the busy time
  IdleByCause steady_idle_ns{};  // the part of that after warm-up
  std::map<std::string, int64_t> host_code_ns;  // that cause, by the path of the innermost scope
};

// Every device that the process could see, used or not, by index.
std::vector<DeviceUse> MeasureDevices(const AnalysisContext& context);

}  // namespace gpuscope::analysis
