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
    std::vector<events::Frame> frames;
  };

  explicit StackSampler(FrameReader& reader) : reader_(reader) {}

  // One for each thread, or none if sampling has used up its share of the processor for now.
  std::vector<Sample> Take();

 private:
  FrameReader& reader_;
  std::optional<Mapping> copies_;
  int64_t due_ns_ = 0;  // monotonic
};

}  // namespace gpuscope::runtime::python
