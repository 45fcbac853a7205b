#include "core/model/stacks.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "core/model/frame_owners.h"

namespace gpuscope::model {

namespace {

SourceLine LineOfFrame(const format::Records& records, const format::Stack& frame) {
  const auto text = [&](uint32_t id) { return std::string(records.strings[id]); };
  return {text(frame.function), text(frame.file), frame.line, text(frame.module), frame.offset};
}

// The frame that shows best what a line of Python, `lead`, had a library do.
uint32_t LibraryFrame(const format::Records& records, uint32_t stack, uint32_t lead) {
  const uint32_t python = FirstFrame(records, stack, lead, IsPython);
  return python != 0 ? python : FirstFrame(records, stack, lead, [&](const format::Stack& frame) {
    const absl::string_view function = records.strings[frame.function];
    const FrameOwner owner = OwnerOf(records, frame);
    return (owner == FrameOwner::kLibrary || owner == FrameOwner::kProgram) && !function.empty() &&
           !absl::StrContains(records.strings[frame.module], "/lib-dynload/") &&
           !absl::StartsWith(function, "c10::") && !absl::StartsWith(function, "std::");
  });
}

}  // namespace

uint32_t InnermostPythonFrame(const format::Records& records, uint32_t stack) {
  return FirstFrame(records, stack, 0, IsPython);
}

uint32_t BlamedFrame(const format::Records& records, uint32_t stack) {
  const bool has_python = InnermostPythonFrame(records, stack) != 0;
  uint32_t program = 0;
  uint32_t library = 0;
  uint32_t stub = 0;  // of a kernel whose host function may still come
  for (int depth = 0; stack != 0 && depth < kMaxWalkedFrames; ++depth) {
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
    // A line of Python says more than the extension module that it calls, unless that is the
    // user's.
    const bool is_below_python = has_python && !IsPython(frame);
    if (owner == FrameOwner::kProgram && is_below_python && !IsUsersOwn(records, frame))
      owner = FrameOwner::kLibrary;
    if (owner == FrameOwner::kProgram && program == 0) program = stack;
    if (owner == FrameOwner::kLibrary &&
        (library == 0 || (IsPython(frame) && !IsPython(records.stacks[library])))) {
      library = stack;
    }
    stack = frame.caller;
  }
  return program != 0 ? program : library;
}

std::vector<SourceLine> BlamedLines(const format::Records& records, uint32_t stack) {
  const uint32_t blamed = BlamedFrame(records, stack);
  if (blamed == 0) return {};
  const auto is_program = [&](const format::Stack& frame) {
    return OwnerOf(records, frame) == FrameOwner::kProgram;
  };
  uint32_t lead = blamed, inside = 0;
  if (IsPython(records.stacks[blamed])) {
    const uint32_t own = FirstFrame(records, blamed, 0, [&](const format::Stack& frame) {
      return is_program(frame) && IsUsersOwn(records, frame);
    });
    lead = own != 0 ? own : blamed;
    inside = lead != blamed ? blamed : LibraryFrame(records, stack, lead);
  }
  std::vector<SourceLine> lines;
  for (uint32_t id = lead; id != 0; id = records.stacks[id].caller) {
    const format::Stack& frame = records.stacks[id];
    lines.push_back(LineOfFrame(records, frame));
    lines.back().is_library = IsPython(frame) && id != lead &&
                              (!is_program(frame) || records.strings[frame.file] == "<string>");
  }
  if (inside != 0) {
    lines[0].inside.push_back(LineOfFrame(records, records.stacks[inside]));
    lines[0].inside[0].is_library = inside != blamed;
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

std::string InsideName(const SourceLine& place) {
  if (place.inside.empty()) return "";
  const SourceLine& frame = place.inside[0];
  if (frame.module.empty() && !frame.file.empty())
    return absl::StrCat(frame.function, " at ", ImportPath(frame.file), ":", frame.line);
  return frame.file.empty() ? frame.function.substr(0, frame.function.find("::{lambda"))
                            : PlaceName(frame);
}

std::string DistinctPlaceName(const SourceLine& place) {
  return PlaceName(place) + (place.CallsPackage() ? " > " + PlaceName(place.inside[0]) : "");
}

}  // namespace gpuscope::model
