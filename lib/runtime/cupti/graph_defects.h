// Warns of CUPTI's known defects in tracing CUDA graphs, but only of those that this process can
// meet.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "core/base/notice.h"
#include "runtime/cupti/library.h"

namespace gpuscope::runtime {

// Thread-safe.
class GraphDefects {
 public:
  void NoteGraph() { seen_ |= kGraph; }
  void NoteNode(CUgraphNodeType type) {
    constexpr int kConditionalNode = 13;  // not in the headers of CUDA 12.1
    const bool moves_bytes = type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET;
    seen_ |= kGraph | (moves_bytes ? kCopyNode : 0) | (type == kConditionalNode ? kConditional : 0);
  }
  void NoteTracing(bool resumed) { seen_ |= kTracing | (resumed ? kResumed : 0); }

  // Whether graph work would get wrong correlation ids once tracing has been off.
  bool PausingIsUnsafe(uint32_t version) const {
    return version < cuda_api::kCupti13_1_1 && (seen_ & kGraph) != 0;
  }

  // Warns of each defect at most once.
  void Warn(uint32_t version) {
    for (const Defect& defect : kDefects) {
      const uint32_t needs = kTracing | kGraph | defect.trigger;
      if (version >= defect.fixed_in || (seen_ & needs) != needs) continue;
      if ((warned_.fetch_or(defect.trigger) & defect.trigger) != 0) continue;
      base::Notice(absl::StrCat("CUPTI before ", defect.release, " ", defect.effect, "; going on"));
    }
  }

 private:
  static constexpr uint32_t kTracing = 1, kGraph = 2, kCopyNode = 4, kConditional = 8,
                            kResumed = 16;
  struct Defect {
    uint32_t trigger;
    uint32_t fixed_in;
    const char* release;
    const char* effect;
  };
  static constexpr Defect kDefects[] = {
      {kGraph, cuda_api::kCupti13_0_1, "13.0 Update 1", "can crash in a long trace of CUDA graphs"},
      {kConditional, cuda_api::kCupti12_8, "12.8",
       "can miss the kernels in conditional graph nodes"},
      {kResumed, cuda_api::kCupti13_1_1, "13.1 Update 1",
       "can give graph work to the wrong launch in captures after the first"},
      {kCopyNode, cuda_api::kCupti13_3, "13.3",
       "leaks host memory on graphs that copy or fill memory"},
  };

  std::atomic<uint32_t> seen_{0};
  std::atomic<uint32_t> warned_{0};
};

}  // namespace gpuscope::runtime
