// What is known about each CUDA or HIP call. Calls are known by name, because every release of
// CUPTI adds ids, and imported traces have none.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuscope::cuda_api {

// What a call can do to the thread that makes it.
enum class CallRole : uint8_t {
  kOther,
  kLaunch,     // of a kernel, a memset or a host function
  kSync,       // an explicit wait for the GPU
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

inline bool BuildsGraph(CallRole role) {
  return role >= CallRole::kBeginCapture && role <= CallRole::kDestroyExecutable;
}

enum CallTrait : uint16_t {
  kNoisy = 1 << 0,           // cheap, and can outnumber all other calls
  kPolls = 1 << 1,           // asks whether work has finished, without waiting for it
  kTakesStack = 1 << 2,      // a finding may blame it, so the library records its stack
  kQueuesKernels = 1 << 3,   // launches a kernel or a graph
  kQueuesMemset = 1 << 4,    // outside a graph
  kWaitsForDevice = 1 << 5,  // waits for all the streams of a device
  kLinksStreams = 1 << 6,    // makes a stream wait for an event
  kRecordsEvent = 1 << 7,
  kQueuesHostFunction = 1 << 8,
  kLoadsCode = 1 << 9,    // loads or links a module
  kPinsMemory = 1 << 10,  // allocates, registers or frees pinned host memory
  kNamesEvent = 1 << 11,  // waits or polls for an event, not for a stream
};

struct CallInfo {
  bool Has(CallTrait trait) const { return (traits & trait) != 0; }

  CallRole role = CallRole::kOther;
  uint16_t traits = 0;
};

// The name as a program spells it: "__cudaLaunchKernel_ptsz_v13000" gives "cudaLaunchKernel".
absl::string_view PlainCallName(absl::string_view cupti_name);

// Searches the whole table, so keep the result for a name that recurs.
CallInfo ClassifyCall(absl::string_view plain_name);

}  // namespace gpuscope::cuda_api
