// A file that a command writes. A failure or an interruption leaves an existing one as it was, and
// no other behind. Only one may be open at a time.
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
  // Whether writing failed because it is a pipe that nobody reads any more.
  bool reader_left() const { return reader_left_; }

 private:
  absl::Status CopyDraftToStream();

  const std::string path_;
  const std::string name_;  // for messages
  int stream_fd_ = -1;      // where the path is no regular file
  int draft_fd_ = -1;
  std::string draft_path_;
  bool reader_left_ = false;
};

}  // namespace gpuscope::cli
