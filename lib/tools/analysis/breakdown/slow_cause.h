// Why a step took longer than the typical one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/analysis/breakdown/part_change.h"

namespace gpuscope::analysis {

struct SlowCause {
  enum class Kind : uint8_t {
    kLoad,        // an argument says that it had more to do
    kMoreWork,    // the GPU ran more kernels or larger ones, and no argument says so
    kSlowKernel,  // a kernel took longer than it does with the same grid elsewhere
    kGraphMiss,
    kCodeLoading,
    kOffCpu,
    kGarbageCollection,
    kCall,
    kHostCode,
  };

  // Whether the step did more work, as opposed to losing time.
  bool IsWork() const { return kind == Kind::kLoad || kind == Kind::kMoreWork; }

  Kind kind = Kind::kHostCode;
  // What grew most. For a pause, `ns` is its whole length, some of which the GPU's work may hide.
  PartChange part;
  bool blames_nearest_call = false;  // the stack is that of the call before the pause
  // For kLoad: the argument, and its least and greatest value in the slow steps.
  std::string argument;
  double least = 0, most = 0;
  std::vector<std::string> requests;  // whose work it was, if only a few
};

// "load". Programs match on these names, so they never change.
inline absl::string_view SlowCauseName(SlowCause::Kind kind) {
  constexpr absl::string_view kNames[] = {
      "load",    "more_work",          "slow_kernel", "graph_miss", "code_loading",
      "off_cpu", "garbage_collection", "call",        "host_code"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace gpuscope::analysis
