// Runs a program on a model of host threads, streams, events, launch queues, devices and ranks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/outcomes/program.h"

namespace gpuscope::testing::outcomes {

struct HostSpan {
  enum Kind : uint8_t { kScope, kFunction, kCall, kLoading };
  Kind kind = kCall;
  std::string name;
  int thread = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int correlation = 0;
};

struct GpuSpan {
  Action action;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int correlation = 0;
};

// What a sync or a stream's wait was for.
struct WaitSpan {
  Action action;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int correlation = 0;
  int record_correlation = -1;  // of the event's record; -1 if there is none
  int record_stream = -1;
};

struct Timeline {
  std::vector<HostSpan> host;
  std::vector<GpuSpan> gpu;
  std::vector<WaitSpan> waits;
  // A step starts when the host has begun it and the GPU has ended the step before. The last entry
  // is the end of the last step.
  std::vector<int64_t> step_starts_ns;
};

// One timeline for each rank. Throws if the program deadlocks.
std::vector<Timeline> Execute(const Program& program);

// The mean over all ranks, without the first `warm_up` steps.
double MeanStepNs(const std::vector<Timeline>& timelines, int warm_up = 0);

}  // namespace gpuscope::testing::outcomes
