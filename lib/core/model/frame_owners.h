// Decides whose code a stack frame is in: CUDA's, the language runtime's, a library's or the
// program's.
#pragma once

#include "core/format/records.h"

namespace gpuscope::model {

enum class FrameOwner {
  kCuda,     // CUDA, or gpuscope itself
  kRuntime,  // the language's runtime, which says nothing of why a call was made
  kLibrary,  // another of NVIDIA's libraries, or a framework such as PyTorch
  kProgram,
};

FrameOwner OwnerOf(const format::Records& records, const format::Stack& frame);

// Whether `frame` is the entry point of one of NVIDIA's libraries that was linked statically. The
// frames that it calls are in the program's own module, and often have no names.
bool EntersStaticLibrary(const format::Records& records, const format::Stack& frame);

}  // namespace gpuscope::model
