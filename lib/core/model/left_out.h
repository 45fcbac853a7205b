// Asks what the settings left out of a trace. The absence of such records says nothing about the
// program.
#pragma once

#include "absl/algorithm/container.h"
#include "core/base/left_out.h"
#include "core/format/records.h"

namespace gpuscope::model {

inline bool LeftOut(const pb::State& state, base::Detail detail) {
  return absl::c_linear_search(state.cupti().left_out(), base::DetailName(detail));
}

// Whether a device may have been busy with no operation to show for it.
inline bool LeftOutTransfers(const pb::State& state) {
  return LeftOut(state, base::Detail::kCopies) || LeftOut(state, base::Detail::kMemsets);
}

// Whether the operation is a kernel, or a whole graph, which stands for its kernels.
inline bool RunsKernels(const format::Shape& shape) {
  return shape.kind == pb::OPERATION_KERNEL || shape.kind == pb::OPERATION_GRAPH;
}

}  // namespace gpuscope::model
