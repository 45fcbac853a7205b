#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/notice.h"
#include "cli/commands.h"
#include "export/chrome.h"
#include "format/frame.h"
#include "model/load.h"

namespace gpuscope::cli {
namespace {

absl::Status WriteTo(int fd, const std::string& path, absl::Span<const model::Trace> traces) {
  return exporter::WriteChromeTrace(traces, [&](absl::string_view bytes) {
    return base::WriteAll(fd, bytes) ? absl::OkStatus() : base::ErrnoError("cannot write " + path);
  });
}

// A failure leaves an existing file as it was.
absl::Status WriteFile(const std::string& path, absl::Span<const model::Trace> traces) {
  struct stat info {};
  const bool in_place =
      stat(path.c_str(), &info) == 0 && (!S_ISREG(info.st_mode) || absl::StartsWith(path, "/dev/"));
  std::string temporary = path + ".XXXXXX";
  const int fd = in_place ? open(path.c_str(), O_WRONLY) : mkstemp(temporary.data());
  if (fd < 0) return base::ErrnoError("cannot create " + path);
  absl::Status status = WriteTo(fd, path, traces);
  if (close(fd) != 0) status.Update(base::ErrnoError("cannot write " + path));
  if (in_place) return status;
  if (status.ok() && rename(temporary.c_str(), path.c_str()) != 0)
    status = base::ErrnoError("cannot create " + path);
  if (!status.ok()) unlink(temporary.c_str());
  return status;
}

}  // namespace

int Export(const ExportOptions& options) {
  const std::string& output = options.output_file;
  if (absl::EndsWith(output, format::kFileSuffix)) {
    return Fail(absl::InvalidArgumentError(
        absl::StrCat("-o ", output, " names a trace; give a .json file")));
  }
  const absl::StatusOr<std::vector<std::string>> files = model::FindTraces(options.inputs.traces);
  if (!files.ok()) return Fail(files.status());
  std::vector<model::Trace> traces;
  for (const std::string& file : *files) {
    absl::StatusOr<model::Trace> trace = model::LoadTrace(file);
    if (!trace.ok()) return Fail(trace.status());
    for (const auto& [reason, count] : trace->losses) {
      base::Notice(absl::StrCat(file, " is incomplete: ", reason, " (", count, ")"));
    }
    traces.push_back(*std::move(trace));
  }
  const absl::Status status =
      output == "-" ? WriteTo(STDOUT_FILENO, "stdout", traces) : WriteFile(output, traces);
  return status.ok() ? 0 : Fail(status);
}

}  // namespace gpuscope::cli
