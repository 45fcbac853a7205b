#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <map>

#include "base/files.h"
#include "probe/tasks.h"

namespace gpuscope::probe {

void Tell(const Json& facts) {
  // Another tool in the process may have left a line unfinished.
  base::WriteAll(STDOUT_FILENO,
                 "\n" + facts.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

void GiveUp(const std::string& why) {
  Tell({{"error", why}});
  _exit(1);
}

std::string OwnFile(const std::string& name) {
  std::error_code error;
  return std::filesystem::canonical("/proc/self/exe", error).parent_path() / name;
}

}  // namespace gpuscope::probe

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
      {"graph-ids", probe::TryGraphIds},
      {"device-ids", probe::TryDeviceIds}};
  const auto task = tasks.find(argc > 1 ? argv[1] : "");
  if (task == tasks.end()) probe::GiveUp("no such task; this program is run by `gpuscope doctor`");
  task->second({argv + 2, argv + argc});
}
