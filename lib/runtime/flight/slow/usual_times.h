// Follows the usual time of each kind of work, in bounded memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "absl/container/flat_hash_map.h"

namespace gpuscope::runtime {

class UsualTimes {
 public:
  explicit UsualTimes(size_t max_keys) : max_keys_(max_keys) {}

  // Returns the usual time before this one; for new work, that is `first_ns`. Each time moves the
  // estimate by at most a tenth, so a stall hardly does.
  int64_t Add(uint64_t key, int64_t ns, int64_t first_ns) {
    constexpr int64_t kMinMoveNs = 10'000;
    if (usual_ns_.size() >= max_keys_ && !usual_ns_.contains(key)) usual_ns_.clear();
    int64_t& usual_ns = usual_ns_.try_emplace(key, first_ns).first->second;
    const int64_t before_ns = usual_ns;
    const int64_t move_ns = std::max(std::abs(usual_ns) / 10, kMinMoveNs);
    usual_ns += std::clamp(ns / 4 - usual_ns / 4, -move_ns, move_ns);
    return before_ns;
  }

  bool Has(uint64_t key) const { return usual_ns_.contains(key); }

 private:
  const size_t max_keys_;
  absl::flat_hash_map<uint64_t, int64_t> usual_ns_;
};

}  // namespace gpuscope::runtime
