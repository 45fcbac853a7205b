// The scheduler's counters in /proc and /sys. The files stay open, so these classes are only for a
// thread that has its own table of descriptors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuscope::runtime {

// A file that holds a growing time.
class TimeCounter {
 public:
  // How long the thread has waited for a CPU. A wait is counted once it has ended.
  static TimeCounter RunDelay(uint32_t thread);
  // How long a CPU quota has held back the process's cgroup.
  static TimeCounter Throttled();

  TimeCounter() = default;
  TimeCounter(TimeCounter&& other) noexcept { *this = std::move(other); }
  TimeCounter& operator=(TimeCounter&& other) noexcept;
  ~TimeCounter();

  // The growth since the last call, or since it was opened; 0 if it cannot be read.
  int64_t TakeNs();

 private:
  using Parser = std::optional<int64_t> (*)(absl::string_view text);

  TimeCounter(const char* path, Parser parse);
  std::optional<int64_t> Read() const;

  long fd_ = -1;
  Parser parse_ = nullptr;
  int64_t total_ns_ = 0;
};

// From the text of a schedstat file, and from that of a cpu.stat file.
std::optional<int64_t> ParseRunDelayNs(absl::string_view text);
std::optional<int64_t> ParseThrottledNs(absl::string_view text);

// Where cpu.stat may be, best first, from the text of /proc/self/cgroup.
std::vector<std::string> CpuStatPaths(absl::string_view cgroups);

}  // namespace gpuscope::runtime
