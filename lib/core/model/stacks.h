// Chooses the frame of a call stack that a finding should point at.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/format/records.h"

namespace gpuscope::model {

// A place in the program. What is not known is empty.
struct SourceLine {
  std::string function;
  std::string file;
  uint32_t line = 0;
  std::string module;
  uint64_t offset = 0;
};

// The innermost frame of `stack` that is the program's own; failing that, the innermost frame of a
// library or framework; otherwise 0.
uint32_t BlamedFrame(const format::Records& records, uint32_t stack);

// The blamed frame, then its callers.
std::vector<SourceLine> BlamedLines(const format::Records& records, uint32_t stack);

// "Upload at model.cu:41", or as much of that as is known, or "libmodel.so+0x1a2b".
std::string PlaceName(const SourceLine& place);

}  // namespace gpuscope::model
