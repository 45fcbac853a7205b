// Samples the Python stacks of the threads that use CUDA, so that the host code between two calls
// gets a place. The threads are neither stopped nor signalled.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/os/mapping.h"
#include "runtime/stacks/python/frame_reader.h"

namespace gpuscope::runtime::python {

// For one thread, which has a FileThread.
class StackSampler {
 public:
  struct Sample {
    uint64_t ticks;
    uint32_t thread;
    bool waits_for_gil;
    std::vector<events::Frame> frames;
  };

  // With `follows_idle`, a thread that has stopped using CUDA is still sampled, although seldom.
  StackSampler(FrameReader& reader, bool follows_idle)
      : reader_(reader), follows_idle_(follows_idle) {}

  // One for each thread, or none if sampling has used up its share of the processor for now.
  std::vector<Sample> Take();

 private:
  FrameReader& reader_;
  const bool follows_idle_;
  std::optional<Mapping> copies_;
  // Monotonic.
  int64_t due_ns_ = 0;
  int64_t idle_due_ns_ = 0;
};

}  // namespace gpuscope::runtime::python
