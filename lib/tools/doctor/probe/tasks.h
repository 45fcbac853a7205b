// The tasks of the probe. The probe is the program that calls the driver and CUPTI for `gpuscope
// doctor`, so that a crash or a hang in them ends only a child process. Each process runs one task.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/base/clock.h"
#include "tools/doctor/probe/facts.h"

namespace gpuscope::probe {

using Arguments = std::vector<std::string>;

inline const std::string& ArgumentAt(const Arguments& arguments, size_t index) {
  if (index >= arguments.size()) ExitWithError("too few arguments");
  return arguments[index];
}

inline int64_t MillisecondsAsNs(const std::string& argument) {
  int32_t milliseconds = 0;
  if (!absl::SimpleAtoi(argument, &milliseconds)) ExitWithError("not a number: " + argument);
  return milliseconds * base::kMillisecondNs;
}

// With "library" as its first argument, an experiment only runs its GPU work, and the gpuscope
// library records it. Otherwise the experiment attaches the bare client, and emits what that saw.
inline bool IsBare(const Arguments& arguments) {
  return arguments.empty() || arguments[0] != "library";
}

// inspect.cc
void Inspect(const Arguments&);
void TryInjection(const Arguments&);

// work.cc
void RunKnownWork(const Arguments&);
void ExitWhileBusy(const Arguments&);
void RunGraphInstances(const Arguments&);
// Arguments: milliseconds for each loop; then "bare", "paused", "snapshot" or "plain".
void TimeLoops(const Arguments& arguments);

// experiments/memory.cc
void TryVirtualMemory(const Arguments& arguments);
void TryGraphAllocation(const Arguments& arguments);
void TryPageableUpload(const Arguments&);

// experiments/flushes.cc
void TryBusyFlush(const Arguments&);
void TryForcedFlush(const Arguments&);
// Arguments: "library", "shared" or "per-thread"; the long kernel's milliseconds; and optionally
// "flush", to make the bare client flush periodically.
void TryLongKernel(const Arguments& arguments);
// Argument: "library", "plain" or "forced".
void TryFlushDuringCapture(const Arguments& arguments);

// experiments/life_cycle.cc
void TryTwoCaptures(const Arguments& arguments);
void TryProfilerStartTwice(const Arguments& arguments);
// For these two, the argument says when: "before" or "after" CUDA starts.
void TryAttaching(const Arguments& arguments);
void TryExitFlush(const Arguments& arguments);
// Arguments: "library" or "bare"; milliseconds.
void RunSteadyLoad(const Arguments& arguments);

// experiments/ids.cc
void TryRuntimeLaunch(const Arguments&);
void TryWithoutApiTracing(const Arguments&);
void TryCallsById(const Arguments&);
void TryGraphIds(const Arguments&);
void TryDeviceIds(const Arguments&);

}  // namespace gpuscope::probe
