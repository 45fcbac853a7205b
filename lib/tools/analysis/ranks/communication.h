// Measures how much of each device's communication was hidden behind computation.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/model/left_out.h"
#include "core/model/trace.h"
#include "tools/analysis/context.h"

namespace gpuscope::analysis {

// Part of a collective, or a copy between two devices.
inline bool Communicates(const format::Shape& shape) {
  return shape.collective != 0 ||
         (shape.kind == pb::OPERATION_MEMCPY && shape.direction == pb::COPY_PTOP);
}
inline bool Computes(const format::Shape& shape) {
  return model::RunsKernels(shape) && shape.collective == 0;
}

// Time in which several operations run at once counts only once.
struct Overlap {
  int64_t hidden_ns() const { return communication_ns - exposed_ns; }

  int64_t busy_ns = 0;
  int64_t communication_ns = 0;
  int64_t exposed_ns = 0;  // with no kernel computing on the device
};

struct Communication {
  absl::btree_map<uint32_t, Overlap> devices;  // those that ran something
  // By operation. Where several transfers overlap, the time goes to the one that began first.
  std::vector<int64_t> exposed_ns;
};

Communication MeasureCommunication(const AnalysisContext& context);

}  // namespace gpuscope::analysis
