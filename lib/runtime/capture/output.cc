#include "runtime/capture/output.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "core/format/frame.h"

namespace gpuscope::runtime {

std::string FileNamePart(absl::string_view text) {
  std::string part(text.substr(0, 64));
  for (char& c : part) {
    if (!absl::ascii_isalnum(c) && c != '-' && c != '.') c = '_';
  }
  if (part.empty() || part[0] == '.' || part[0] == '-') part.insert(0, "_");
  return part;
}

pb::Process DescribeProcess(const base::Settings& settings) {
  pb::Process process;
  utsname system{};
  uname(&system);
  process.set_program(program_invocation_short_name);
  process.set_host(settings.host.empty() ? system.nodename : settings.host);
  process.set_pid(getpid());
  process.set_has_rank(settings.rank.has_value());
  process.set_rank(settings.rank.value_or(0));
  process.set_world_size(settings.world_size);
  process.set_library_version(GPUSCOPE_VERSION);
  return process;
}

Output::Output(const base::Settings& settings_in_force, const pb::Process& process)
    : settings(settings_in_force),
      budget(settings),
      stem_(absl::StrCat(settings.output_folder, "/", FileNamePart(process.program()), ".",
                         FileNamePart(process.host()), ".", process.pid(),
                         process.has_rank() ? absl::StrCat(".rank", process.rank()) : "", ".")) {}

absl::StatusOr<std::unique_ptr<OutputFile>> Output::CreateTraceFile() {
  if (absl::Status status = base::CreateFolders(settings.output_folder); !status.ok())
    return status;
  // Containers share pids and host names, so the name may be taken, even at this very moment.
  for (;; ++next_number_) {
    const std::string name = absl::StrCat(stem_, next_number_);
    if (access((name + ".json").c_str(), F_OK) == 0) continue;
    auto file = OutputFile::Create(absl::StrCat(name, format::kFileSuffix));
    if (file.ok()) ++next_number_;
    if (!absl::IsAlreadyExists(file.status())) return file;
  }
}

}  // namespace gpuscope::runtime
