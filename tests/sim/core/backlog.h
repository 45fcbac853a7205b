// Host functions, and the work that is held behind them.
//
// Nobody knows when a host function will return, so what follows it cannot be given a time when it
// is issued. It waits in the backlog. One thread runs the host functions, one at a time as CUDA
// may, and after each it schedules the work that has become free.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "core/completion.h"
#include "core/machine.h"

namespace sim {

// Schedules something, and returns the machine time at which it ends. It may run after the call
// that issued it has returned, so it must own what it uses, and it must not throw.
using Step = std::function<uint64_t(Transaction&)>;

// Whether new work on the stream would have to wait for a host function.
bool IsHeld(Transaction& machine, const Stream& stream);

Completion Hold(Transaction& machine, Stream& stream, Step step, const Completion& after);

// Runs `step` as soon as all earlier work on the stream, and `after`, have their times.
template <typename Function>
Completion InOrder(Transaction& machine, Stream& stream, Function step,
                   const Completion& after = {}) {
  if (after.IsHeld() || IsHeld(machine, stream)) {
    return Hold(machine, stream, std::move(step), after);
  }
  return Completion(step(machine));
}

Completion IssueHostCall(Transaction& machine, Stream& stream, const HostCall& host_call);

// When everything that has been issued to the device will have ended.
Completion DeviceIdle(Transaction& machine, const Device& device);

// Whether this thread is inside a host function, where CUDA may not be called.
bool InHostFunction();

}  // namespace sim
