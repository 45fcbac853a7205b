#include "tools/doctor/probe/facts.h"

#include <unistd.h>

#include <filesystem>

#include "core/base/files.h"

namespace gpuscope::probe {

void EmitFacts(const Json& facts) {
  // Another tool in the process may have left a line unfinished.
  base::WriteAll(STDOUT_FILENO,
                 "\n" + facts.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

void ExitWithError(const std::string& message) {
  EmitFacts({{"error", message}});
  _exit(1);
}

std::string PathBesideProbe(const std::string& name) {
  std::error_code error;
  return std::filesystem::canonical("/proc/self/exe", error).parent_path() / name;
}

}  // namespace gpuscope::probe
