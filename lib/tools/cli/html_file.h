// The output file of the option --html.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "tools/cli/export_file.h"

namespace gpuscope::cli {

class HtmlFile {
 public:
  explicit HtmlFile(const std::string& path) : path_(path), file_(path) {}  // empty for none

  bool wanted() const { return !path_.empty(); }
  bool takes_stdout() const { return path_ == "-" || path_ == "/dev/stdout"; }

  // Call it before the analysis, so that a bad path fails at once. `stdout_option` is the option,
  // such as --json, that also prints to stdout; it is empty if there is none.
  absl::Status Open(absl::string_view stdout_option);
  // Does nothing unless wanted().
  absl::Status Write(absl::FunctionRef<std::string()> make_page);

 private:
  const std::string path_;
  ExportFile file_;
};

}  // namespace gpuscope::cli
