// Extends CUPTI's correlation ids, which tie GPU work to its launch, from 32 to 64 bits.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gpuscope::events {

// The 32-bit ids wrap within hours on a busy server. They may come in any order, as long as they
// stay within 2^31 of the highest so far.
class CorrelationWidener {
 public:
  uint64_t Widen(uint32_t id) {
    if (id == 0) return 0;
    if (highest_ == 0) return highest_ = id;
    const int64_t wide =
        static_cast<int64_t>(highest_) + static_cast<int32_t>(id - static_cast<uint32_t>(highest_));
    // A straggler from before a wrap that was never seen keeps its own value.
    if (wide <= 0) return id;
    highest_ = std::max(highest_, static_cast<uint64_t>(wide));
    return static_cast<uint64_t>(wide);
  }

  uint64_t highest() const { return highest_; }
  void Restore(uint64_t highest) { highest_ = highest; }

 private:
  uint64_t highest_ = 0;
};

}  // namespace gpuscope::events
