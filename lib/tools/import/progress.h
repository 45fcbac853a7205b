// The progress of loading a file, and a flag to cancel it. The loading thread shares this with the
// thread that waits for it.
#pragma once

#include <atomic>
#include <cstdint>

namespace gpuscope::import {

struct Progress {
  std::atomic<uint64_t> done{0};   // bytes or rows
  std::atomic<uint64_t> total{0};  // 0 while unknown, as for a pipe
  std::atomic<bool> cancelled{false};
};

}  // namespace gpuscope::import
