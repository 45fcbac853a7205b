// The bytes of a file or pipe, a block at a time, through whatever wraps them.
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

  // The next block, valid until the next call; empty at the end.
  absl::StatusOr<absl::string_view> Next();
  // The next `size` bytes or more, unless it ends sooner. Next() will give them again.
  absl::StatusOr<absl::string_view> Peek(size_t size);
  // Refuses more than 8 GiB, at once if `expected_bytes` says so. That may be 0 if unknown.
  absl::StatusOr<std::string> ReadAll(uint64_t expected_bytes);

  // Once it has ended: whether the wrapping shows that more should have come.
  virtual bool CutShort() const { return false; }

 private:
  virtual absl::StatusOr<absl::string_view> Produce() = 0;

  std::string peeked_;
  bool has_peeked_ = false;
};

using Source = std::unique_ptr<ByteSource>;

// `progress` and `bytes` must outlive the source.
absl::StatusOr<Source> OpenFile(const std::string& path, Progress& progress);
Source FromMemory(absl::string_view bytes);

}  // namespace gpuscope::import
