// A file that the library creates and appends to.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace gpuscope::runtime {

// Like open, but never follows a link, and never returns descriptor 0, 1 or 2. Where the table of
// descriptors is the host's, what the host prints to a stream that it closed must not land in the
// file. `flags` includes O_WRONLY or O_RDWR.
int OpenForWriting(const std::string& path, int flags, mode_t mode);

// Whether `fd` is open on the file with that device and inode.
bool IsOpenOn(int fd, dev_t device, ino_t inode);

// Its system calls are made on the caller's file thread, so only one thread may use it.
class OutputFile {
 public:
  // Creates a file that only the owner can read. Anything already at `path`, a link included, gives
  // AlreadyExists.
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(std::string path);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { ReleaseDescriptor(); }

  // Adds all of `bytes` or none. Fails unless the disk also has room for `spare_bytes` more, which
  // are then set aside for a later call.
  absl::Status Append(absl::string_view bytes, uint64_t spare_bytes = 0);

  // Whether someone has deleted, emptied or replaced the file since it was created.
  bool IsGone() const;

  // Gives back the descriptor and the spare room. A later Append reopens the file.
  void ReleaseDescriptor();

  // Never replaces another file.
  absl::Status Rename(std::string new_path);
  void Remove();

  const std::string& path() const { return path_; }
  uint64_t size_bytes() const { return size_bytes_; }

 private:
  explicit OutputFile(std::string path) : path_(std::move(path)) {}
  // These run on the file thread.
  absl::Status Open();
  absl::Status Write(absl::string_view bytes, uint64_t spare_bytes);
  // Where the table of descriptors is the host's, the host may have closed ours and reused it.
  bool DescriptorIsOurs() const;
  absl::Status Reopen();

  std::string path_;
  int fd_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  uint64_t size_bytes_ = 0;
};

}  // namespace gpuscope::runtime
