#include "core/model/stacks.h"

#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "core/model/frame_owners.h"

namespace gpuscope::model {

uint32_t BlamedFrame(const format::Records& records, uint32_t stack) {
  // The walk starts at the innermost frame, where CUDA is. The bound keeps the work linear, however
  // deep the stacks in a file are.
  constexpr int kMaxFrames = 512;
  uint32_t program = 0;
  uint32_t library = 0;
  uint32_t stub = 0;  // of a kernel whose host function may still come
  for (int depth = 0; stack != 0 && depth < kMaxFrames; ++depth) {
    const format::Stack& frame = records.stacks[stack];
    FrameOwner owner = OwnerOf(records, frame);
    if (IsLaunchStub(records, frame)) {
      stub = stack;
    } else if (stub != 0 && owner != FrameOwner::kCuda) {
      if (IsHostSideOfKernel(records, frame, records.stacks[stub])) owner = FrameOwner::kCuda;
      stub = 0;
    }
    // The internals of a statically linked CUDA library look like the program's frames. If the
    // library's entry point turns up further out in the same module, the earlier choice was wrong.
    if (frame.module == records.stacks[program].module &&
        (owner == FrameOwner::kCuda || EntersStaticLibrary(records, frame))) {
      program = 0;
    }
    if (owner == FrameOwner::kProgram && program == 0) program = stack;
    if (owner == FrameOwner::kLibrary && library == 0) library = stack;
    stack = frame.caller;
  }
  return program != 0 ? program : library;
}

std::vector<SourceLine> BlamedLines(const format::Records& records, uint32_t stack) {
  const auto text = [&](uint32_t id) { return std::string(records.strings[id]); };
  std::vector<SourceLine> lines;
  for (uint32_t id = BlamedFrame(records, stack); id != 0; id = records.stacks[id].caller) {
    const format::Stack& frame = records.stacks[id];
    lines.push_back(
        {text(frame.function), text(frame.file), frame.line, text(frame.module), frame.offset});
  }
  return lines;
}

std::string PlaceName(const SourceLine& place) {
  if (place.file.empty() && place.module.empty()) return place.function;
  const std::string where =
      place.file.empty()
          ? absl::StrCat(base::BaseName(place.module), "+0x", absl::Hex(place.offset))
          : absl::StrCat(base::BaseName(place.file), ":", place.line);
  return place.function.empty() ? where : absl::StrCat(place.function, " at ", where);
}

}  // namespace gpuscope::model
