#include "runtime/stacks/python/frame_reader.h"

#include <pthread.h>

#include <iterator>

#include "absl/base/attributes.h"

namespace gpuscope::runtime::python {
namespace {

// As Python exits, it frees the states of daemon threads, although not their frames. It sets its
// flag first, so a word is good if the flag is still clear after the word was read.
template <class Memory>
std::optional<uintptr_t> ReadThreadWord(const Interpreter& python, Memory& memory,
                                        uintptr_t address) {
  const char* const word = memory.View(address, sizeof(uintptr_t));
  if (word == nullptr) return std::nullopt;
  const auto value = FieldAt<uintptr_t>(word, 0);
  return python.is_finalizing() != 0 ? std::nullopt : std::optional(value);
}

template <class Memory>
std::optional<uintptr_t> InnermostFrame(const Interpreter& python, Memory& memory,
                                        uintptr_t thread_state, uintptr_t thread_id) {
  const auto& layout = python.layout.thread;
  if (ReadThreadWord(python, memory, thread_state + layout.thread_id) != thread_id)
    return std::nullopt;
  const std::optional<uintptr_t> frame =
      ReadThreadWord(python, memory, thread_state + layout.frame);
  if (!frame || *frame == 0 || layout.frame_in_cframe == kAbsent) return frame;
  return ReadThreadWord(python, memory, *frame + layout.frame_in_cframe);
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline int64_t InstructionIndex(const Layout& layout,
                                                             const char* frame,
                                                             uintptr_t code_address) {
  if (layout.minor_version >= 11) {
    const auto pointer = FieldAt<uintptr_t>(frame, layout.frame.instruction);
    return static_cast<int64_t>(pointer - code_address - layout.code.bytes) >> 1;
  }
  const auto last = FieldAt<int32_t>(frame, layout.frame.instruction);
  return layout.minor_version == 9 ? last >> 1 : last;
}

}  // namespace

template <class Memory>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline std::optional<size_t> FrameReader::Walk(
    const Interpreter& python, const Layout& layout, uintptr_t thread_state, uintptr_t thread_id,
    Memory& memory, absl::Span<events::Frame> frames) {
  constexpr uintptr_t kTagBits = 3;  // of a reference in 3.14
  const bool has_owners = layout.frame.owner != kAbsent;
  const std::optional<uintptr_t> innermost =
      InnermostFrame(python, memory, thread_state, thread_id);
  if (!innermost) return std::nullopt;
  struct Recent {
    uintptr_t code;
    int32_t instruction;
    uint32_t depth;
  } recents[32] = {};
  size_t depth = 0;
  uintptr_t next = *innermost;
  // The bound ends a circle of frames that are skipped.
  for (size_t steps = 0; next != 0 && depth < frames.size() && steps < 4 * frames.size(); ++steps) {
    const char* const frame = memory.View(next, layout.frame.bytes);
    if (frame == nullptr) return std::nullopt;
    next = FieldAt<uintptr_t>(frame, layout.frame.caller);
    const uint8_t owner = has_owners ? FieldAt<uint8_t>(frame, layout.frame.owner) : 0;
    if (owner >= kFirstShimOwner) continue;
    const uintptr_t address = FieldAt<uintptr_t>(frame, layout.frame.code) & ~kTagBits;
    const char* const code = memory.View(address, layout.code.bytes);
    if (code == nullptr || FieldAt<uintptr_t>(code, kObjectType) != python.code_type)
      return std::nullopt;
    const int64_t instruction = InstructionIndex(layout, frame, address);
    // Like sys._getframe, skips a frame that is still being set up.
    if (has_owners && owner != kOwnedByGenerator &&
        instruction < FieldAt<int32_t>(code, layout.code.first_traceable)) {
      continue;
    }
    // A framework's wrappers recur in a stack, and no code can be replaced while it is running.
    Recent& recent = recents[address / 16 % std::size(recents)];
    if (recent.code != address || recent.instruction != instruction) {
      recent.code = address;
      recent.instruction = static_cast<int32_t>(instruction);
      if (!locations_.Find(layout, address, code, instruction, memory, frames[depth]))
        return std::nullopt;
      recent.depth = static_cast<uint32_t>(depth);
    }
    frames[depth++] = frames[recent.depth];
  }
  return depth;
}

// Each release gets a loop of its own, in which the offsets are constants.
template <size_t kLayout>
std::optional<size_t> FrameReader::WalkTrusted(const Interpreter& python, uintptr_t thread_state,
                                               uintptr_t thread_id,
                                               absl::Span<events::Frame> frames) {
  if constexpr (kLayout + 1 < std::size(kLayouts)) {
    if (python.layout.minor_version != kLayouts[kLayout].minor_version)
      return WalkTrusted<kLayout + 1>(python, thread_state, thread_id, frames);
  }
  TrustedMemory memory;
  return Walk(python, kLayouts[kLayout], thread_state, thread_id, memory, frames);
}

size_t FrameReader::ReadOwn(absl::Span<events::Frame> frames) {
  Interpreter* const python = FoundInterpreter();
  if (python == nullptr || !python->IsReadable() || python->is_finalizing() != 0) return 0;
  const auto state = reinterpret_cast<uintptr_t>(python->this_thread_state());
  if (state == 0) return 0;
  const uintptr_t id = pthread_self();
  std::optional<size_t> depth;
  if (checked_walks_.load(std::memory_order_relaxed) >= kCheckedWalks) {
    depth = WalkTrusted<0>(*python, state, id, frames);
  } else {
    CheckedMemory memory;
    depth = Walk(*python, python->layout, state, id, memory, frames);
    if (depth > 0) ++checked_walks_;
    if (!depth && python->is_finalizing() == 0) python->GiveUp();
  }
  if (depth > 0) threads_.NoteCallingThread(state, id);
  return depth.value_or(0);
}

size_t FrameReader::ReadOther(const RunningThread& thread, CopiedMemory& memory,
                              absl::Span<events::Frame> frames) {
  const Interpreter* const python = FoundInterpreter();
  if (python == nullptr || !python->IsReadable()) return 0;
  return Walk(*python, python->layout, thread.state, thread.python_id, memory, frames).value_or(0);
}

}  // namespace gpuscope::runtime::python
