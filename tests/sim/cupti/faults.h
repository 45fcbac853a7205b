// Ways in which CUPTI's calls, and its record of a kernel, can go wrong. The log keeps the truth.
#pragma once

#include <cupti_activity.h>

#include <atomic>
#include <map>
#include <mutex>
#include <string>

namespace sim {

class KernelFaults {
 public:
  void Apply(CUpti_ActivityKernel10& kernel, bool traces_calls);

  // Kernel tracing was switched off.
  void NotePause() { was_paused_ = true; }
  // CUPTI was finalized.
  void SpoilNames();

 private:
  std::atomic<bool> was_paused_{false};
  std::mutex mutex_;
  std::map<std::string, std::string> lent_names_;  // Records point at the values.
};

// Whether the settings make this call of an entry point fail, with nothing done.
bool Fails(const char* function);

// Whether the kernel stands for one that the driver launches outside any call.
bool IsLaunchedByDriver(const CUpti_ActivityKernel10& kernel);

// Whether the record, once in a buffer, is to lose its kind.
bool IsLeftUnreadable(const void* record);

}  // namespace sim
