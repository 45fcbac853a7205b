// Activity buffers in unnamed temporary files, for when CUPTI holds more than the memory budget
// allows.
//
// The files are mapped, and a buffer's pages leave the resident set as soon as it is full. Buffers
// are numbered as they are handed out, and none is used twice, so each is zeroed by the file
// system:
//
//   unmapped | in use, or released | ready | not yet created
//            ^ retired_            ^ next_ ^ ready_
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace gpuscope::runtime {

// Only Maintain waits for the disk. The rest is lock-free, and for any thread.
class SpillFiles {
 public:
  // The files go in `folder` or, if that does not suit, in the system's temporary ones.
  SpillFiles(size_t buffer_bytes, uint64_t max_bytes, std::string folder,
             size_t file_bytes = 32 << 20);
  SpillFiles(const SpillFiles&) = delete;
  SpillFiles& operator=(const SpillFiles&) = delete;

  // Creates files ahead of need, and removes those that are done with. For one thread.
  absl::Status Maintain();

  // Null if none is ready.
  uint8_t* Acquire();
  // Takes an acquired buffer out of the resident set. It keeps its contents.
  void Evict(uint8_t* buffer) const;
  void Release(uint8_t* buffer);

  // Less than capacity(), and unique among the buffers in use. Empty for other memory.
  std::optional<size_t> IndexOf(const uint8_t* buffer) const;
  size_t capacity() const { return max_files_ * buffers_per_file_; }
  bool in_use() const { return released_ < next_; }
  // Few buffers are ready, and no more can be made.
  bool NearlyFull() const;

 private:
  static constexpr size_t kMaxFiles = 32;

  struct File {
    std::atomic<uint8_t*> data{nullptr};
    std::atomic<size_t> released{0};
  };

  File& FileOf(uint64_t number) { return files_[number / buffers_per_file_ % max_files_]; }
  uint8_t* BufferAt(uint64_t number);
  absl::Status AddFile();
  void AdviseEach(uint64_t first, uint64_t end, int advice);

  const size_t buffer_bytes_;
  const size_t file_bytes_;
  const size_t buffers_per_file_;
  const size_t max_files_;
  const std::string folder_;
  std::array<File, kMaxFiles> files_;  // a ring of max_files_
  uint64_t retired_ = 0;               // belongs to Maintain
  std::atomic<uint64_t> next_{0};
  std::atomic<uint64_t> ready_{0};
  std::atomic<uint64_t> released_{0};
  std::atomic<bool> can_grow_{true};
};

}  // namespace gpuscope::runtime
