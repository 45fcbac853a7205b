// Chooses the frame of a call stack that a finding should point at.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/format/records.h"

namespace gpuscope::model {

// A place in the program. What is not known is empty.
struct SourceLine {
  // Whether `inside` is a line of an installed package, such as a model's.
  bool CallsPackage() const { return !inside.empty() && !inside[0].is_library; }

  std::string function;
  std::string file;
  uint32_t line = 0;
  std::string module;
  uint64_t offset = 0;
  bool is_library = false;         // set only in a stack that runs through Python
  bool is_one_of_several = false;  // for a caller: many of the calls came from others
  // For a line of Python that calls into a framework: the framework's own frame, if it is known.
  std::vector<SourceLine> inside = {};
};

// A walk starts at the innermost frame, where CUDA is. The bound keeps the work linear, however
// deep the stacks in a file are.
inline constexpr int kMaxWalkedFrames = 512;

// The innermost frame of `stack`, before the frame `end`, that is accepted; or 0.
template <class Accept>
uint32_t FirstFrame(const format::Records& records, uint32_t stack, uint32_t end, Accept accept) {
  for (int depth = 0; stack != 0 && stack != end && depth < kMaxWalkedFrames; ++depth) {
    if (accept(records.stacks[stack])) return stack;
    stack = records.stacks[stack].caller;
  }
  return 0;
}

// 0 if there is none.
uint32_t InnermostPythonFrame(const format::Records& records, uint32_t stack);

// The innermost frame of `stack` that is the program's own; failing that, the innermost frame of a
// library or framework; otherwise 0.
uint32_t BlamedFrame(const format::Records& records, uint32_t stack);

// The blamed frame, then its callers. If that frame is in an installed Python package, the list
// begins at the user's own line that led to it.
std::vector<SourceLine> BlamedLines(const format::Records& records, uint32_t stack);

// "Upload at model.cu:41", or as much of that as is known, or "libmodel.so+0x1a2b".
std::string PlaceName(const SourceLine& place);

// The name of the frame inside `place`, such as "update at transformers/cache_utils.py:119"; empty
// if there is none.
std::string InsideName(const SourceLine& place);

// Like PlaceName, but tells apart the lines of a package that one line of the user's leads to.
std::string DistinctPlaceName(const SourceLine& place);
// That of a stack's first line, or empty if it has none.
inline std::string FirstPlaceName(const std::vector<SourceLine>& stack) {
  return stack.empty() ? "" : DistinctPlaceName(stack[0]);
}

}  // namespace gpuscope::model
