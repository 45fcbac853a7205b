// Where a command keeps unfinished work, and how it gets to remove that when it is interrupted.
#pragma once

#include <string>

namespace gpuscope::cli {

std::string TemporaryFolder();

// For Ctrl-C and the other signals that ask a program to end. One that is ignored, as under nohup,
// stays so.
void OnInterruption(void (*handler)(int signal));

// Ends the process as that signal would have. Safe in a handler.
void DieOf(int signal);

}  // namespace gpuscope::cli
