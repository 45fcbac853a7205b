// The output file of a command. A regular file is written under a temporary name, and renamed by
// Commit, so a failure or an interruption leaves an existing file unchanged and no partial file
// behind. Only one ExportFile may be open at a time, because the signal handler knows one path.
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

  // Set `needs_path` for a writer that cannot stream, such as SQLite, and opens temp_path() itself.
  absl::Status Open(bool needs_path);
  bool IsTerminal() const;
  const std::string& temp_path() const { return temp_path_; }
  absl::Status Write(absl::string_view bytes);
  absl::Status Commit();
  // Whether a write failed because the output is a pipe that its reader has closed.
  bool pipe_closed() const { return pipe_closed_; }

 private:
  absl::Status CopyTempFileToStream();

  const std::string path_;
  const std::string name_;  // for messages
  int stream_fd_ = -1;      // open if the output is stdout, a pipe or a device
  int temp_fd_ = -1;
  std::string temp_path_;
  bool pipe_closed_ = false;
};

}  // namespace gpuscope::cli
