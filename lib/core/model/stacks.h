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
  bool is_library = false;  // set only in a stack that runs through Python
  // For a line of Python that calls into a framework: the framework's own frame, if it is known.
  std::vector<SourceLine> inside = {};
};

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

}  // namespace gpuscope::model
