#include "runtime/process/host_facts.h"

#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/files.h"
#include "runtime/os/file_thread.h"

namespace gpuscope::runtime {
namespace {

std::string ReadThreadName(uint32_t thread) {
  const std::string path = absl::StrCat("/proc/self/task/", thread, "/comm");
  return std::string(
      absl::StripSuffix(OnFileThread([&] { return base::ReadSmallFile(path); }), "\n"));
}

}  // namespace

events::HostFacts DescribeHost(const NameRegistry& names, const NameRegistry& stacks) {
  std::error_code error;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe", error);
  return {names.table(), stacks.table(), std::string(absl::StripSuffix(program, " (deleted)")),
          [] { return base::AbsolutePath(""); }, ReadThreadName};
}

}  // namespace gpuscope::runtime
