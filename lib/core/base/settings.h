// Reads the library's settings from the environment. docs/reference/settings.md describes them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/base/left_out.h"
#include "core/base/trigger_rules.h"

namespace gpuscope::base {

enum class Mode { kOff, kWholeRun, kManual, kFlight };
enum class ApiCalls { kNone, kLaunches, kDefault, kAll };

struct Settings {
  Mode mode = Mode::kOff;                      // GPUSCOPE
  std::string output_folder;                   // GPUSCOPE_OUTPUT; empty is the current folder
  bool write_json = true;                      // GPUSCOPE_FORMAT
  uint64_t memory_bytes = uint64_t{64} << 20;  // GPUSCOPE_MEMORY
  uint64_t disk_bytes = uint64_t{4} << 30;     // GPUSCOPE_DISK
  int64_t delay_ns = 0;                        // GPUSCOPE_DELAY
  int64_t duration_ns = 0;                     // GPUSCOPE_DURATION; 0 is no limit
  std::string cupti_path;                      // GPUSCOPE_CUPTI; if empty, CUPTI is searched for

  // GPUSCOPE_DETAIL=lean changes the defaults of the next three.
  ApiCalls api_calls = ApiCalls::kDefault;  // GPUSCOPE_API_CALLS
  DetailSet left_out;                       // GPUSCOPE_SKIP, and what follows from `api_calls`
  bool whole_graphs = false;                // GPUSCOPE_GRAPHS
  bool hardware_trace = false;              // GPUSCOPE_HARDWARE_TRACE

  bool imports_python_package = false;  // GPUSCOPE_PYTHON_IMPORT

  int64_t window_ns = 10'000'000'000;    // GPUSCOPE_WINDOW
  int64_t cooldown_ns = 10'000'000'000;  // GPUSCOPE_COOLDOWN
  bool rotate = false;                   // GPUSCOPE_ROTATE
  TriggerRules triggers;                 // GPUSCOPE_TRIGGER; empty unless the mode is kFlight

  std::string metrics_path;                    // GPUSCOPE_METRICS; empty is no file
  int64_t metrics_period_ns = 10'000'000'000;  // GPUSCOPE_METRICS_PERIOD

  // From the variables of the job's launcher.
  std::optional<uint32_t> rank;
  uint32_t world_size = 0;  // 0 if unknown
  std::string host;         // empty if the launcher names none

  // One line for each variable that could not be understood, and so kept its default.
  std::vector<std::string> problems;
};

// Returns a variable's value, or null.
using Environment = std::function<const char*(const char*)>;

Settings ReadSettings(const Environment& environment);

// The path in `variable`, without stray spaces or quotation marks, and with a leading ~ expanded.
// Empty if unset.
std::string ReadPath(const Environment& environment, const char* variable);

}  // namespace gpuscope::base
