// Where --html sends its page.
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

  // Call it before the analysis, so that a wrong path costs no wait. `on_stdout` is the option, if
  // any, that asks for something else there.
  absl::Status Open(absl::string_view on_stdout);
  // Does nothing unless it is wanted.
  absl::Status Write(absl::FunctionRef<std::string()> make_page);

 private:
  const std::string path_;
  ExportFile file_;
};

}  // namespace gpuscope::cli
