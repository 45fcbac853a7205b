#include "runtime/stacks/stack_taker.h"

#include "absl/base/attributes.h"
#include "core/base/host_guards.h"
#include "runtime/os/fork_guard.h"

namespace gpuscope::runtime {

using cuda_api::CallRole;

ABSL_ATTRIBUTE_NOINLINE bool StackTaker::Take(CallRole role, Event& event, Frames& spill) {
  if (!wanted_()) return false;
  const TryForkGuard no_fork;
  if (!no_fork.held()) return false;
  const base::KeepErrno keep_errno;
  const void* const anchor = __builtin_frame_address(0);
  const uint64_t unloads = UnloadCount();
  const uint64_t variant = unloads * kRoles + static_cast<size_t>(role);
  event.extra = known_.Find(anchor, variant);
  return event.extra != 0 ||
         (unwind_limiters_[static_cast<size_t>(role)].Take(base::MonotonicNs()) &&
          TakeNew(anchor, unloads, variant, event, spill));
}

bool StackTaker::TakeNew(const void* anchor, uint64_t unloads, uint64_t variant, Event& event,
                         Frames& spill) {
  RawFrame raw[kMaxStackFrames];
  size_t depth = Unwind(anchor, unloads, absl::MakeSpan(raw));
  depth = PlaceInModules({raw, depth}, registry_, spill.data());
  if (depth == 0) return false;
  const absl::string_view frames(reinterpret_cast<const char*>(spill.data()),
                                 depth * sizeof(Frame));
  const uint32_t id = registry_.Intern({frames, {}, 0});
  event.extra = id;
  if (id == 0) {
    event.file = frames;
  } else {
    known_.Add(anchor, variant, {raw, depth}, id);
  }
  return true;
}

}  // namespace gpuscope::runtime
