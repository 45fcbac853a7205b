// How does one slow run of a scope differ from the runs around it?
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/snapshot/thread_time.h"

namespace gpuscope::analysis {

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
  // For a call
  cuda_api::CallRole role = cuda_api::CallRole::kOther;
  std::string gpu_ran;  // mostly, in the meantime
  uint64_t bytes = 0;   // that it allocated or freed
};

struct SlowRun {
  std::string scope;    // a path
  uint32_t thread = 0;  // whose time the parts are
  int64_t ns = 0;       // less than the run took, if it began before the trace
  bool whole = true;
  size_t compared = 0;  // runs around it that make up the typical one, which is 0 if there are none
  int64_t typical_ns = 0;
  std::vector<PartChange> parts;  // largest rise first; they add up to both times
  Instance instance;
};

// Empty if the trace holds no such run.
std::optional<SlowRun> ExplainFiringRun(const AnalysisContext& context);
// The slowest steady step, if it took several times as long as those around it.
std::optional<SlowRun> ExplainOutstandingStep(const AnalysisContext& context);

Finding BlameSlowRun(const SlowRun& run);

}  // namespace gpuscope::analysis
