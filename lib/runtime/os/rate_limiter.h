// A token bucket, which limits how often something costly is done.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace gpuscope::runtime {

// Permits a burst of `kBurst` uses, and regains one every `kPeriodNs`. Lock-free.
template <int64_t kBurst, int64_t kPeriodNs>
class RateLimiter {
 public:
  bool Take(int64_t now_ns) {
    int64_t full_at_ns = full_at_ns_.load(std::memory_order_relaxed);
    for (;;) {
      const int64_t new_full_at_ns = std::max(full_at_ns, now_ns) + kPeriodNs;
      if (new_full_at_ns - now_ns > kBurst * kPeriodNs) return false;
      if (full_at_ns_.compare_exchange_weak(full_at_ns, new_full_at_ns)) return true;
    }
  }

 private:
  std::atomic<int64_t> full_at_ns_{0};  // when the whole burst will be available again
};

}  // namespace gpuscope::runtime
