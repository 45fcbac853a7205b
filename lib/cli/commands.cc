#include "cli/commands.h"

#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "base/files.h"
#include "base/text.h"

namespace gpuscope::cli {

int Fail(const absl::Status& status) {
  std::cerr << "gpuscope: " << base::TerminalSafe(status.message()) << "\n";
  return kExitBadInput;
}

std::string LibraryPath() {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::canonical("/proc/self/exe", error);
  return (program.parent_path() / GPUSCOPE_LIBRARY_FROM_PROGRAM).lexically_normal();
}

int Print(const std::string& text) {
  return base::WriteAll(STDOUT_FILENO, text) ? 0
                                             : Fail(base::ErrnoError("cannot write the report"));
}

}  // namespace gpuscope::cli
