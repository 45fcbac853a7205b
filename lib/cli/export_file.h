// The file that `export` writes. A failure leaves an existing one as it was.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gpuscope::cli {

class ExportFile {
 public:
  explicit ExportFile(const std::string& path);  // "-" is stdout
  ExportFile(const ExportFile&) = delete;
  ExportFile& operator=(const ExportFile&) = delete;
  ~ExportFile();

  // `needs_path`: the writer cannot stream, and opens draft_path() itself.
  absl::Status Open(bool needs_path);
  bool IsTerminal() const;
  const std::string& draft_path() const { return draft_path_; }
  absl::Status Write(absl::string_view bytes);
  absl::Status Commit();

 private:
  absl::Status CopyDraftToStream();

  const std::string path_;
  const std::string name_;  // for messages
  int stream_fd_ = -1;      // where the path is no regular file
  int draft_fd_ = -1;
  std::string draft_path_;
};

}  // namespace gpuscope::cli
