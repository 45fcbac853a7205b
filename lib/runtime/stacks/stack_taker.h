// Takes the call stacks of host threads. A stack that was seen before is recognised at little cost.
// Only the unwinding of new ones is rate-limited, so frequent calls do not crowd out rare ones.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "core/base/clock.h"
#include "core/cuda_api/calls.h"
#include "core/events/event.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/os/rate_limiter.h"
#include "runtime/stacks/known_stacks.h"
#include "runtime/stacks/modules.h"

namespace gpuscope::runtime {

// Thread-safe. It allocates nothing once it is made.
class StackTaker {
 public:
  using Frames = std::array<events::Frame, kMaxStackFrames>;

  StackTaker(size_t bytes, std::function<bool()> wanted)
      : wanted_(std::move(wanted)), registry_(bytes / 2), known_(bytes / 2) {}

  // Gives `event` the caller's stack, or returns false. Event::extra becomes the stack's id in
  // registry(). If the registry is full, the frames go into `spill` instead, and Event::file points
  // at them. Only so many call sites of one function can be recognised, for each value of `group`.
  bool Take(cuda_api::CallRole role, events::Event& event, Frames& spill, uint8_t group = 0);

  // Holds modules and stacks.
  NameRegistry& registry() { return registry_; }

 private:
  static constexpr size_t kRoles = static_cast<size_t>(cuda_api::CallRole::kLaunchGraph) + 1;

  bool TakeNew(const void* anchor, uint64_t variant, events::Event& event, Frames& spill);

  const std::function<bool()> wanted_;
  NameRegistry registry_;
  KnownStacks known_;
  std::array<RateLimiter<1024, 20 * base::kMillisecondNs>, kRoles> unwind_limiters_;
};

}  // namespace gpuscope::runtime
