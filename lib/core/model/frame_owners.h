// Whose code is a frame of a stack?
#pragma once

#include "core/format/records.h"

namespace gpuscope::model {

enum class FrameOwner {
  kCuda,     // or this library
  kRuntime,  // of the language; it says nothing of why a call was made
  kLibrary,  // NVIDIA's others, or the framework
  kProgram,
};

FrameOwner OwnerOf(const format::Records& records, const format::Stack& frame);

// Whether it is the entry point of one of NVIDIA's libraries that was linked statically. The frames
// inside it are in the program's own module, and often have no names.
bool EntersStaticLibrary(const format::Records& records, const format::Stack& frame);

}  // namespace gpuscope::model
