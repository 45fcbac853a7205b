#include "runtime/stacks/stack_taker.h"

#include <cstring>
#include <string>

#include "absl/base/attributes.h"
#include "absl/strings/match.h"
#include "core/base/files.h"
#include "core/base/host_guards.h"
#include "runtime/os/fork_guard.h"

namespace gpuscope::runtime {

using cuda_api::CallRole;

ABSL_ATTRIBUTE_NOINLINE bool StackTaker::Take(CallRole role, events::Event& event, Frames& spill,
                                              uint8_t group) {
  if (!wanted_()) return false;
  const base::KeepErrno keep_errno;
  absl::Span<events::Frame> python = absl::MakeSpan(spill).subspan(kMaxStackFrames);
  python = python.first(with_python_ ? python_.ReadOwn(python) : 0);

  const void* const anchor = __builtin_frame_address(0);
  const uint64_t variant = (static_cast<uint64_t>(role) + kRoles * group) * 2 + python.empty();
  NativeStack native{known_.Find(anchor, variant)};
  if (native.id == 0 && unwind_limiters_[static_cast<size_t>(role)].Take(base::MonotonicNs())) {
    native = TakeNew(anchor, variant,
                     python.empty() ? AddressRange() : python::FoundInterpreter()->evaluation_loop,
                     event.kind == events::EventKind::kLaunchStack, spill);
  }

  // Python's frames are read anew each time, so little is lost if they find no room.
  const uint32_t python_id = python.empty() ? 0 : Keep(python, /*precious=*/false);
  size_t spilled_frames = native.spilled_frames;
  if (python_id == 0 && !python.empty()) {
    std::memmove(&spill[spilled_frames], python.data(), events::BytesOfFrames(python).size());
    spilled_frames += python.size();
  }
  event.extra = events::PackStackIds(native.id, python_id);
  event.file = events::BytesOfFrames({spill.data(), spilled_frames});
  return event.extra != 0 || spilled_frames > 0;
}

StackTaker::NativeStack StackTaker::TakeNew(const void* anchor, uint64_t variant, AddressRange last,
                                            bool is_launch, Frames& spill) {
  const ForkGuard no_fork;
  if (!no_fork.held()) return {};
  StackModules modules;
  RawFrame raw[kMaxStackFrames];
  size_t depth = Unwind(anchor, last, absl::MakeSpan(raw));
  depth = PlaceInModules({raw, depth}, registry_, spill.data(), modules);
  if (depth == 0) return {};
  if (with_python_ && python::FoundInterpreter() == nullptr) NoteLibpython({spill.data(), depth});
  // Launches have many different stacks, which must not crowd out those of blocking calls.
  const uint32_t id = Keep({spill.data(), depth}, /*precious=*/!is_launch);
  if (id == 0) return {0, depth};
  known_.Add(anchor, variant, {raw, depth}, modules, id);
  return {id, 0};
}

uint32_t StackTaker::Keep(absl::Span<const events::Frame> frames, bool precious) {
  if (!precious && registry_.used_bytes() >= registry_.size() / 8 * 5) return 0;
  return registry_.Intern({events::BytesOfFrames(frames), {}, 0});
}

void StackTaker::NoteLibpython(absl::Span<const events::Frame> frames) {
  for (const events::Frame& frame : frames) {
    if (absl::StartsWith(base::BaseName(registry_.table().Find(frame.module).name), "libpython"))
      late_libpython_ = frame.module;
  }
}

void StackTaker::LookForLatePython() {
  if (const uint32_t module = late_libpython_.exchange(0); module != 0)
    python::LookForInterpreter(std::string(registry_.table().Find(module).name).c_str());
}

}  // namespace gpuscope::runtime
