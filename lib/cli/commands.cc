#include "cli/commands.h"

#include <unistd.h>

#include <iostream>

#include "base/files.h"
#include "base/text.h"

namespace gpuscope::cli {

int Fail(const absl::Status& status) {
  std::cerr << "gpuscope: " << base::TerminalSafe(status.message()) << "\n";
  return kExitBadInput;
}

int Print(const std::string& text) {
  return base::WriteAll(STDOUT_FILENO, text) ? 0
                                             : Fail(base::ErrnoError("cannot write the report"));
}

}  // namespace gpuscope::cli
