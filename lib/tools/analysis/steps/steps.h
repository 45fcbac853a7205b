// Divides a trace into steps, which are the turns of the program's main loop, and finds its phases
// and its warm-up. `report` and `diff` both get their steps here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/model/interval_set.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

struct Step {
  // What marks the step on the host: a scope, a call of a function, or a run of launches.
  format::Interval host;
  // Starts once the host has begun the step and the previous step's GPU work has ended, and lasts
  // until the next step starts. If the host begins steps at 10 and 12 ms, and the GPU ends the work
  // before them at 15 ms and the first one's at 25 ms, the first lasts from 15 to 25 ms.
  format::Interval time;
  uint32_t thread = 0;
  uint32_t scope = model::kNoRow;  // a row of records.scopes, if a scope or a range marks the step
  uint8_t phase = 0;               // a position in Steps::phases
  bool whole = true;               // both its ends, and all its GPU work, are in the trace
  bool warm_up = false;
  // No neighbour bounds it on one side, so it lacks the time that lies between other steps.
  bool lacks_gap = false;
};

// In the order in which they are tried. The last three need no help from the program.
enum class StepSource : uint8_t {
  kNone,
  kScope,
  kRange,
  kPythonFunction,
  kNativeFunction,
  kWait,
  kGraphLaunch,
  kRepeats,
};

// What was taken for a step, and why.
struct StepOrigin {
  bool IsMarked() const { return source != StepSource::kNone && source < StepSource::kWait; }

  StepSource source = StepSource::kNone;
  std::string name;              // of the scope, function, CUDA call or kernel
  std::string caller;            // the function that makes the wait, if known
  std::string first_scope;       // a scope that comes before `name` in each step
  std::string other_scope;       // one that marks some of the steps in its place
  bool requested = false;        // by --step
  bool on_other_thread = false;  // its own thread launches little or nothing
  bool may_be_layers = false;    // it holds no wait, no graph launch and no loop of its own
};

// Steps that run about the same kernels.
struct Phase {
  std::string name;  // "prompt", "generation", or else a function or the costliest kernel
  // One of its steps: how often each operation ran and for how long, in order of `name_hash`.
  struct Work {
    uint64_t name_hash = 0;
    double count = 0;
    double ns = 0;
  };
  std::vector<Work> work;
};

enum class WarmUpEvidence : uint8_t { kNamedScope, kLoading, kAllocation, kGraphBuild, kFirstUse };

struct Steps {
  // Whether `time_ns` is outside warm-up, and before the last step and the last GPU operation have
  // ended.
  bool IsSteady(int64_t time_ns) const {
    return steady_from_ns <= time_ns && time_ns < steady_to_ns &&
           late_warm_up.Within({time_ns, 1}) == 0;
  }
  bool IsWaitingForWork(int64_t time_ns) const { return waiting.Within({time_ns, 1}) > 0; }
  // The step that launched the operation in row `operation`, or kNoRow.
  uint32_t OfOperation(const model::Trace& trace, size_t operation) const;

  StepOrigin origin;
  std::vector<Step> all;            // in the order in which they began
  std::vector<uint32_t> call_step;  // by call: a position in `all`, or kNoRow
  bool lacks_launches = false;      // so operations belong to the step during which they start
  bool threads_take_turns = false;  // the steps form one loop, and not one for each thread
  int64_t typical_gap_ns = 0;       // what a step with `lacks_gap` lacks
  std::vector<Phase> phases;        // in order of their first steps
  model::IntervalSet waiting;       // when a server had no work; part of no step

  // Work of another kind that comes before the first step, such as a prefill before decode steps.
  format::Interval prologue;
  std::string prologue_name;

  std::optional<WarmUpEvidence> warm_up_evidence;
  model::IntervalSet late_warm_up;  // warm-up steps that follow another phase
  int64_t steady_from_ns = 0;
  int64_t steady_to_ns = format::kMaxTimeNs;
  int64_t steady_ns = 0;  // the time that gains are measured against; leaves out `waiting`
};

// `name` is a scope's name or path, or a function. If it is empty, the step is found from the
// trace.
Steps FindSteps(const model::Trace& trace, absl::string_view name);

// The steps that the trace would have if the program had marked nothing.
Steps FindUnmarkedSteps(const model::Trace& trace);

}  // namespace gpuscope::analysis
