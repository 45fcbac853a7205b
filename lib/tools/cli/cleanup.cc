#include "tools/cli/cleanup.h"

#include <csignal>
#include <cstdlib>

namespace gpuscope::cli {

std::string TemporaryFolder() {
  const char* const folder = getenv("TMPDIR");
  return folder == nullptr || *folder == '\0' ? "/tmp" : folder;
}

void OnInterruption(void (*handler)(int signal)) {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

void DieOfSignal(int signal) {
  std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace gpuscope::cli
