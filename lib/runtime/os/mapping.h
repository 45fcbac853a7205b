// Memory taken straight from the kernel.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace gpuscope::runtime {

// Zeroed and page-aligned. A page costs nothing until it is first written.
class Mapping {
 public:
  explicit Mapping(size_t bytes)
      : data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        bytes_(bytes) {
    if (data_ == MAP_FAILED) throw std::bad_alloc();
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(data_, bytes_); }

  // A forked child then sees zeros, and neither process pays for copying the pages.
  void WipeOnFork() const { madvise(data_, bytes_, MADV_WIPEONFORK); }

  // Puts another mapping of the same size in this one's place. No thread may be writing here.
  bool ReplaceWith(void* other) const {
    return mremap(other, bytes_, bytes_, MREMAP_MAYMOVE | MREMAP_FIXED, data_) != MAP_FAILED;
  }

  char* data() const { return static_cast<char*>(data_); }
  size_t size() const { return bytes_; }

 private:
  void* data_;
  size_t bytes_;
};

}  // namespace gpuscope::runtime
