// Tells whether a few short texts have changed. It runs for each frame of each stack, where a
// general hash function would take most of the time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/stacks/python/memory.h"

namespace gpuscope::runtime::python {

// Each bit of the result depends on most bits of both.
inline uint64_t MixWords(uint64_t a, uint64_t b) {
  const auto product = static_cast<__uint128_t>(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xc2b2ae3d27d4eb4f);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// Fletcher's checksum, on four lanes of 64 bits.
class Checksum {
 public:
  // A text shorter than this is read together with the bytes before it.
  static constexpr size_t kMinBytes = 16;

  void Add(const char* text, size_t bytes) {
    const char* const end = text + bytes;
    for (const char* const last = end - 32; text < last; text += 32) AddBlocks(text, text + 16);
    AddBlocks(end - text > 16 ? text : end - 16, end - 16);
  }

  uint64_t Finish() const {
    const Block folded = weighted_[0] + (weighted_[1] << 7 | weighted_[1] >> 57) +
                         (sums_[0] << 29 | sums_[0] >> 35) + (sums_[1] << 43 | sums_[1] >> 21);
    return folded[0] + 0x9e3779b97f4a7c15 * folded[1];
  }

 private:
  using Block = uint64_t __attribute__((vector_size(16)));

  void AddBlocks(const char* first, const char* second) {
    weighted_[0] += sums_[0] += FieldAt<Block>(first, 0);
    weighted_[1] += sums_[1] += FieldAt<Block>(second, 0);
  }

  Block sums_[2] = {};
  Block weighted_[2] = {};
};

}  // namespace gpuscope::runtime::python
