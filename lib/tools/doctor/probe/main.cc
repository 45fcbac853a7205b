// The entry point of the doctor's probe: `probe TASK [ARGUMENT...]` runs one task.
#include <sys/prctl.h>

#include <csignal>
#include <map>
#include <string>

#include "tools/doctor/probe/tasks.h"

int main(int argc, char** argv) {
  namespace probe = gpuscope::probe;
  // A probe that hangs must not outlive the doctor.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const std::map<std::string, void (*)(const probe::Arguments&)> tasks = {
      {"inspect", probe::Inspect},
      {"injection", probe::TryInjection},
      {"known-work", probe::RunKnownWork},
      {"exit-while-busy", probe::ExitWhileBusy},
      {"loops", probe::TimeLoops},
      {"virtual-memory", probe::TryVirtualMemory},
      {"graph-allocation", probe::TryGraphAllocation},
      {"pageable-upload", probe::TryPageableUpload},
      {"busy-flush", probe::TryBusyFlush},
      {"forced-flush", probe::TryForcedFlush},
      {"runtime-launch", probe::TryRuntimeLaunch},
      {"without-api-tracing", probe::TryWithoutApiTracing},
      {"calls-by-id", probe::TryCallsById},
      {"graph-ids", probe::TryGraphIds},
      {"device-ids", probe::TryDeviceIds},
      {"graph-instances", probe::RunGraphInstances},
      {"long-kernel", probe::TryLongKernel},
      {"flush-during-capture", probe::TryFlushDuringCapture},
      {"two-captures", probe::TryTwoCaptures},
      {"profiler-start-twice", probe::TryProfilerStartTwice},
      {"attach", probe::TryAttaching},
      {"exit-flush", probe::TryExitFlush},
      {"steady-load", probe::RunSteadyLoad}};
  const auto task = tasks.find(argc > 1 ? argv[1] : "");
  if (task == tasks.end())
    probe::ExitWithError("no such task; this program is run by `gpuscope doctor`");
  task->second({argv + 2, argv + argc});
}
