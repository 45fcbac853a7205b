// A trace's GPU work in the order in which the host launched it. That order repeats exactly from
// one step to the next, whereas streams interleave differently each time on the GPU.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

// One call that queued GPU work.
struct Launch {
  int64_t time_ns = 0;
  int64_t gpu_ns = 0;
  uint64_t content = 0;  // a hash of what it ran
  uint32_t call = model::kNoRow;
  bool runs_kernels = false;
  bool is_graph = false;
  bool downloads = false;
  bool downloads_to_pageable = false;
};
using Launches = std::vector<Launch>;

inline bool RunSameWork(const Launch& a, const Launch& b) { return a.content == b.content; }

// Whether most operations have no launch call in the trace.
bool LacksLaunchCalls(const model::Trace& trace);

// In order of time. If the trace lacks launch calls, the operations' own starts stand in for them.
Launches ListLaunches(const model::Trace& trace);

// By shape: a hash of the kernel's name, or of the kind of copy. It is the same in every trace.
std::vector<uint64_t> NameHashesOfShapes(const format::Records& records);

// How many of the first launches only load the model: uploads and memsets that follow an allocation
// and come before any kernel.
size_t CountLoadingLaunches(const model::Trace& trace, const Launches& launches);

// Whether most of the launches repeat earlier ones in the same order, as a model's layers do.
bool RepeatsItself(absl::Span<const Launch> launches);
// The same, or they hold a graph, which may hide the layers.
bool HasInnerLoop(absl::Span<const Launch> launches);

// Answers how much was launched, by any thread, during an interval of host time.
class LaunchedWork {
 public:
  struct Amount {
    void Add(const Amount& more);

    int64_t launches = 0;
    int64_t gpu_ns = 0;
  };

  // `launches` must outlive this object.
  explicit LaunchedWork(const Launches& launches);

  Amount During(const format::Interval& time) const;
  // Whether `amount` is over half of all launches, or of all GPU time.
  bool IsMost(const Amount& amount) const;

 private:
  size_t CountBefore(int64_t time_ns) const;

  const Launches& launches_;
  std::vector<int64_t> gpu_before_ns_;  // prefix sums
};

}  // namespace gpuscope::analysis
