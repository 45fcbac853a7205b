// Writes this process's metrics file, in the folder of node_exporter's textfile collector.
#pragma once

#include <sys/stat.h>

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "trace.pb.h"

namespace gpuscope::runtime {

using TextSink = absl::FunctionRef<void(absl::string_view)>;

// A process takes the first of NAME.prom, NAME.1.prom and so on whose lock is free. The system
// frees the lock of one that dies, so its successor replaces its file and carries on its series.
// For use on a file thread.
class MetricsFile {
 public:
  // `path` is a folder, or a file if it ends in ".prom".
  MetricsFile(const std::string& path, const pb::Process& process);
  MetricsFile(const MetricsFile&) = delete;
  MetricsFile& operator=(const MetricsFile&) = delete;
  ~MetricsFile() = default;

  // Call last, since the file's figures would otherwise look current for ever.
  void Remove();

  // Picks a file name and locks it, unless the lock is still held. Call before each Replace:
  // someone may have emptied the folder.
  absl::Status ClaimName();
  // Readers see the old text or the new, never a part.
  absl::Status Replace(absl::FunctionRef<void(TextSink)> write_text) const;

  // Without ".prom"; no other process that writes to the folder has it.
  const std::string& name() const { return name_; }

 private:
  bool DescriptorIsOurs() const;
  bool HoldsLock() const;
  void Unlock();
  absl::Status Lock(std::string name);
  std::string Path(absl::string_view suffix) const;

  std::string folder_;
  std::string stem_;
  std::string name_;
  int lock_fd_ = -1;
  struct stat lock_identity_ {};
};

}  // namespace gpuscope::runtime
