#include "runtime/stacks/stack_taker.h"

#include "absl/base/attributes.h"
#include "core/base/host_guards.h"
#include "runtime/os/fork_guard.h"

namespace gpuscope::runtime {

using cuda_api::CallRole;

ABSL_ATTRIBUTE_NOINLINE bool StackTaker::Take(CallRole role, events::Event& event, Frames& spill,
                                              uint8_t group) {
  if (!wanted_()) return false;
  const base::KeepErrno keep_errno;
  const void* const anchor = __builtin_frame_address(0);
  const uint64_t variant = static_cast<uint64_t>(role) + kRoles * group;
  event.extra = known_.Find(anchor, variant);
  return event.extra != 0 ||
         (unwind_limiters_[static_cast<size_t>(role)].Take(base::MonotonicNs()) &&
          TakeNew(anchor, variant, event, spill));
}

bool StackTaker::TakeNew(const void* anchor, uint64_t variant, events::Event& event,
                         Frames& spill) {
  const ForkGuard no_fork;
  if (!no_fork.held()) return false;
  StackModules modules;
  RawFrame raw[kMaxStackFrames];
  size_t depth = Unwind(anchor, absl::MakeSpan(raw));
  depth = PlaceInModules({raw, depth}, registry_, spill.data(), modules);
  if (depth == 0) return false;
  const absl::string_view frames(reinterpret_cast<const char*>(spill.data()),
                                 depth * sizeof(events::Frame));
  // Launches have many different stacks, which must not crowd out those of blocking calls.
  const bool may_keep = event.kind != events::EventKind::kLaunchStack ||
                        registry_.used_bytes() < registry_.size() / 8 * 5;
  const uint32_t id = may_keep ? registry_.Intern({frames, {}, 0}) : 0;
  event.extra = id;
  if (id == 0) {
    event.file = frames;
  } else {
    known_.Add(anchor, variant, {raw, depth}, modules, id);
  }
  return true;
}

}  // namespace gpuscope::runtime
