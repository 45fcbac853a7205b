// What a CUDA or HIP call can do to the thread that makes it, going by its plain name.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuscope::base {

enum class CallRole : uint8_t {
  kOther,
  kLaunch,     // of a kernel or a memset
  kSync,       // waits for the GPU, and says so
  kCopy,       // returns when the copy is done, unless it stays on the device
  kAsyncCopy,  // blocks only with pageable memory
  kAllocate,
  kFree,        // waits for the whole device
  kPoolMemory,  // a stream-ordered allocation or free
  kBeginCapture,
  kEndCapture,
  kInstantiate,
  kUpdateGraph,  // changes an executable graph
  kEditGraph,    // makes, changes or destroys a graph that is not executable
  kDestroyExecutable,
  kLaunchGraph,
};

CallRole RoleOfCall(absl::string_view plain_name);

inline bool BuildsGraph(CallRole role) {
  return role >= CallRole::kBeginCapture && role <= CallRole::kDestroyExecutable;
}

}  // namespace gpuscope::base
