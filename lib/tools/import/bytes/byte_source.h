// Streams the bytes of a file, a pipe or a buffer in blocks. Sources can be stacked, for example to
// decompress gzip on the way.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tools/import/progress.h"

namespace gpuscope::import {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Returns the next block, which is valid until the next call. An empty block marks the end.
  absl::StatusOr<absl::string_view> Next();
  // Returns at least `size` bytes, or all that remain, without consuming them.
  absl::StatusOr<absl::string_view> Peek(size_t size);
  // Reads to the end. Fails over 8 GiB, and before reading if `expected_bytes` (0 if unknown) is
  // already over that.
  absl::StatusOr<std::string> ReadAll(uint64_t expected_bytes);

  // After the last block: whether the input was truncated, such as a gzip stream with no end.
  virtual bool CutShort() const { return false; }

 private:
  virtual absl::StatusOr<absl::string_view> ReadBlock() = 0;

  std::string peeked_;
  bool has_peeked_ = false;
};

using Source = std::unique_ptr<ByteSource>;

// `progress` and `bytes` must outlive the source.
absl::StatusOr<Source> OpenFile(const std::string& path, Progress& progress);
Source FromMemory(absl::string_view bytes);

}  // namespace gpuscope::import
