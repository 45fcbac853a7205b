// Seeded random inference loops, played out on a model of one host thread and one GPU stream. The
// model keeps its own clock, so it knows the true time of a loop without reading the trace.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::testing {

struct LoopProgram {
  enum Marks : uint8_t { kNone, kStep, kSideBySide, kForwardOnly, kRange, kLayers, kScheduler };
  static constexpr int kMarkKinds = 7;
  enum Launching : uint8_t { kEager, kGraphNodes, kWholeGraph };

  // A change whose size is `change_ns` for each step, on average.
  enum Change : uint8_t {
    kSlowerKernel,
    kNewKernel,
    kRepeatedKernel,
    kPauseBefore,
    kPauseInside,
    kPauseAfter,
    kPauseBetweenSteps,
    kPeriodicStall,
    kRandomStall,
    kRareKernel,
    kSlowerLateInTheRun,
  };
  static constexpr int kChangeKinds = 11;

  static LoopProgram Random(uint32_t seed);
  std::string Describe() const;

  uint32_t seed = 0;
  Marks marks = kNone;
  Launching launching = kEager;
  int steps = 0;
  int layers = 0;
  std::vector<int64_t> layer_kernels_ns;
  int64_t head_ns = 0;  // of a kernel after the layers; 0 for none
  int64_t host_ns = 0;  // before the launches, and again after them
  bool waits = false;   // in each step
  bool varies_batch = false;
  bool names_batch = false;
  bool loads_first = false;  // the first step loads a module
  double jitter = 0;

  Change change = kSlowerKernel;
  int64_t change_ns = 0;
  int period = 0;  // of rare changes, in steps
};

struct LoopRun {
  model::Trace trace;
  double step_ns = 0;  // the true mean, without the time of loading
};

// `run` seeds the jitter. The batch sizes are the same in each run of a program.
LoopRun PlayLoop(const LoopProgram& program, uint32_t run);

}  // namespace gpuscope::testing
