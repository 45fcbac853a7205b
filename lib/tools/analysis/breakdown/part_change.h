// One thing that a slow run spent time on, beside the time that a typical run spends on it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/cuda_api/calls.h"
#include "core/model/stacks.h"

namespace gpuscope::analysis {

enum class PartKind : uint8_t {
  kOperation,  // a wait for the GPU, while the GPU ran this operation
  kCall,
  kHostCode,
};

struct PartChange {
  int64_t delta_ns() const { return ns - typical_ns; }
  bool GpuWasIdle() const { return gpu_idle_ns > ns / 2; }

  PartKind kind = PartKind::kHostCode;
  std::string name;  // of the operation or call
  std::string scope;
  std::vector<model::SourceLine> stack;  // for an operation, that of the wait
  int64_t ns = 0;
  int64_t typical_ns = 0;
  double count = 0;
  double typical_count = 0;
  int64_t gpu_idle_ns = 0;  // of `ns`
  bool is_garbage_collection = false;
  // Only for kCall:
  cuda_api::CallRole role = cuda_api::CallRole::kOther;
  std::string gpu_ran;  // the operation that ran longest during the call
  uint64_t bytes = 0;   // that the call allocated or freed
};

}  // namespace gpuscope::analysis
