#include "tools/cli/commands.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "tools/cli/terminal.h"
#include "tools/report/text/style.h"

namespace gpuscope::cli {

int Fail(const absl::Status& status) {
  const std::string name =
      report::Painted(report::Tone::kBad, "gpuscope:", HasColour(STDERR_FILENO));
  base::WriteAll(STDERR_FILENO,
                 absl::StrCat(name, " ", base::TerminalSafe(status.message()), "\n"));
  return kExitBadInput;
}

std::string LibraryPath() {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::canonical("/proc/self/exe", error);
  return (program.parent_path() / GPUSCOPE_LIBRARY_FROM_PROGRAM).lexically_normal();
}

int Print(const std::string& text) {
  if (base::WriteAll(STDOUT_FILENO, text) || errno == EPIPE) return 0;
  return Fail(base::ErrnoError("cannot write to stdout"));
}

}  // namespace gpuscope::cli
