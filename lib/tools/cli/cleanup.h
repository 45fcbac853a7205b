// Lets a command keep temporary files, and remove them when a signal interrupts it.
#pragma once

#include <string>

namespace gpuscope::cli {

std::string TemporaryFolder();

// Installs `handler` for SIGHUP, SIGINT, SIGQUIT and SIGTERM. A signal that is ignored, as under
// nohup, stays ignored.
void OnInterruption(void (*handler)(int signal));

// Ends the process as that signal would have. Safe in a handler.
void DieOfSignal(int signal);

}  // namespace gpuscope::cli
