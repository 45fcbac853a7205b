// What did each run of a scope launch?
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/base/tally.h"
#include "core/model/trace.h"

namespace gpuscope::model {

struct GpuWork {
  void Add(const GpuWork& more) {
    operations += more.operations;
    kernels += more.kernels;
    base::Accumulate(ns, more.ns);
  }

  uint64_t operations = 0;
  uint64_t kernels = 0;
  int64_t ns = 0;
};

// What one graph launch ran of the work that was captured under one path.
struct Replay {
  uint32_t path = 0;
  uint32_t call = kNoRow;
  int64_t first_ns = 0;  // on the GPU
  GpuWork work;
};

struct ScopeWork {
  // Nested scopes included. A range has what its thread launched meanwhile, unless it changed
  // threads.
  std::vector<GpuWork> by_scope;
  std::vector<Replay> replays;
};

inline bool IsRun(const format::Scope& scope) {
  return scope.kind != pb::SCOPE_MARK && scope.state != pb::SCOPE_UNCLOSED;
}

// Counts the rows of records.operations for which `counts` is true.
ScopeWork MeasureScopeWork(const Trace& trace, absl::FunctionRef<bool(size_t)> counts);

}  // namespace gpuscope::model
