// Sums the GPU work that each run of a scope launched.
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

inline GpuWork WorkOf(const Trace& trace, const format::Operation& operation) {
  return {1, trace.ShapeOf(operation).kind == pb::OPERATION_KERNEL ? 1U : 0U,
          operation.duration_ns};
}

// The part of one graph launch that was captured under the scope `path`.
struct Replay {
  uint32_t path = 0;
  uint32_t call = kNoRow;
  int64_t first_ns = 0;  // on the GPU
  GpuWork work;
};

struct ScopeWork {
  // Includes the work of nested scopes. A range gets what its thread launched while it was open. A
  // scope or range that ended on another thread gets nothing.
  std::vector<GpuWork> by_scope;
  std::vector<Replay> replays;
};

// Whether the row is a run of a scope or range with a duration: not a mark, and not left unclosed.
inline bool IsRun(const format::Scope& scope) {
  return scope.kind != pb::SCOPE_MARK && scope.state != pb::SCOPE_UNCLOSED;
}

// Includes only the rows of records.operations for which `counts` is true.
ScopeWork MeasureScopeWork(const Trace& trace, absl::FunctionRef<bool(size_t)> counts);

}  // namespace gpuscope::model
