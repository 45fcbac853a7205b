// A module for python.py: times the taking of the calling thread's stack.
#include <cstdint>

#include "core/base/clock.h"
#include "runtime/stacks/stack_taker.h"

// Returns the nanoseconds that one stack takes once it is known, or -1 if it is not kept whole.
extern "C" __attribute__((visibility("default"))) double TimeStacks(int turns, int* python_frames) {
  namespace runtime = gpuscope::runtime;
  namespace events = gpuscope::events;
  gpuscope::base::ChooseTickSource();
  runtime::python::LookForInterpreter();
  runtime::StackTaker taker(2 << 20, /*with_python=*/true, [] { return true; });
  events::Event event(events::EventKind::kCallStack);
  runtime::StackTaker::Frames spill;
  constexpr int kWarmUpTurns = 100;
  int64_t start_ns = 0;
  for (int turn = -kWarmUpTurns; turn < turns; ++turn) {
    if (turn == 0) start_ns = gpuscope::base::MonotonicNs();
    taker.Take(gpuscope::cuda_api::CallRole::kSync, event, spill);
  }
  const auto elapsed_ns = static_cast<double>(gpuscope::base::MonotonicNs() - start_ns);
  const events::Name frames =
      taker.registry().table().Find(static_cast<uint32_t>(event.extra >> 32));
  *python_frames = static_cast<int>(frames.name.size() / sizeof(events::Frame));
  return static_cast<uint32_t>(event.extra) == 0 ? -1 : elapsed_ns / turns;
}
