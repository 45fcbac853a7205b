#include "tools/cli/html_file.h"

#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/format/frame.h"
#include "tools/import/bytes/file_kind.h"
#include "tools/import/bytes/unwrap.h"
#include "tools/import/native/load.h"
#include "tools/report/text/style.h"

namespace gpuscope::cli {
namespace {

// Guards against overwriting a trace. It looks at the content, so that it also catches a link, a
// trace in a folder that is being read, and `--html a.json b.json`, where the user forgot the
// page's name.
bool MayBeTrace(const std::string& path) {
  if (import::HasNativeSuffix(path)) return true;
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return false;
  import::Progress progress;
  absl::StatusOr<import::Source> file = import::OpenFile(path, progress);
  if (!file.ok()) return false;
  const absl::StatusOr<import::Unwrapped> unwrapped = import::Unwrap(*std::move(file));
  if (!unwrapped.ok()) return true;
  const absl::StatusOr<absl::string_view> head = unwrapped->source->Peek(import::kHeadBytes);
  // A native trace whose start is damaged is still read.
  return !head.ok() || import::DetectFileKind(*head, path) != import::FileKind::kOther ||
         absl::StrContains(*head, format::kMagicField);
}

}  // namespace

absl::Status HtmlFile::Open(absl::string_view stdout_option) {
  if (!wanted()) return absl::OkStatus();
  if (takes_stdout() && !stdout_option.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("--html ", path_, " and ", stdout_option,
                                                   " both write to stdout; give --html a file"));
  }
  if (!takes_stdout() && MayBeTrace(path_)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--html ", path_, " looks like a trace; give the file to write, such as report.html"));
  }
  return file_.Open(/*needs_path=*/false);
}

absl::Status HtmlFile::Write(absl::FunctionRef<std::string()> make_page) {
  if (!wanted()) return absl::OkStatus();
  // The page holds the text report too, which must not depend on the terminal.
  const report::TextStyle style = report::SetTextStyle({});
  absl::Status status = file_.Write(make_page());
  report::SetTextStyle(style);
  if (!status.ok()) return file_.pipe_closed() ? absl::OkStatus() : status;
  return file_.Commit();
}

}  // namespace gpuscope::cli
