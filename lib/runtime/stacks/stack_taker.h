// Takes the call stacks of host threads. A stack that was seen before is recognised at little cost.
// Only the unwinding of new ones is rate-limited, so frequent calls do not crowd out rare ones.
//
// On a thread that runs Python, the native frames end at the interpreter, and Python's follow.
#pragma once

#include <array>
#include <atomic>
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
#include "runtime/stacks/python/frame_reader.h"

namespace gpuscope::runtime {

// Thread-safe. It allocates nothing once it is made.
class StackTaker {
 public:
  using Frames = std::array<events::Frame, kMaxStackFrames + events::kMaxPythonFrames>;

  StackTaker(size_t bytes, bool with_python, std::function<bool()> wanted)
      : with_python_(with_python),
        wanted_(std::move(wanted)),
        registry_(bytes / 8 * 5),
        known_(bytes / 4),
        python_(bytes / 8, registry_) {}

  // Gives `event` the caller's stack, as stack_rows.h describes, or returns false. Frames that find
  // no room in registry() go into `spill`, and Event::file points at them. Only so many call sites
  // of one function can be recognised, for each value of `group`.
  bool Take(cuda_api::CallRole role, events::Event& event, Frames& spill, uint8_t group = 0);

  // If a stack has run through a libpython that was loaded late, makes later stacks use it. It
  // takes the loader's lock, so it is not for a host thread.
  void LookForLatePython();

  // Holds modules, Python functions and stacks.
  NameRegistry& registry() { return registry_; }
  python::FrameReader& python() { return python_; }

 private:
  static constexpr size_t kRoles = static_cast<size_t>(cuda_api::CallRole::kLaunchGraph) + 1;

  // A stack in the registry, or else at the start of the spill.
  struct NativeStack {
    uint32_t id = 0;
    size_t spilled_frames = 0;
  };

  NativeStack TakeNew(const void* anchor, uint64_t variant, AddressRange last, bool is_launch,
                      Frames& spill);
  // Returns 0 if there is no room. Stacks that are not `precious` leave some for the others.
  uint32_t Keep(absl::Span<const events::Frame> frames, bool precious);
  void NoteLibpython(absl::Span<const events::Frame> frames);

  const bool with_python_;
  const std::function<bool()> wanted_;
  NameRegistry registry_;
  KnownStacks known_;
  python::FrameReader python_;
  std::atomic<uint32_t> late_libpython_{0};  // in the registry
  std::array<RateLimiter<1024, 20 * base::kMillisecondNs>, kRoles> unwind_limiters_;
};

}  // namespace gpuscope::runtime
