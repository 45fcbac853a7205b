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

inline bool IsPython(const format::Stack& frame) { return frame.module == 0; }

FrameOwner OwnerOf(const format::Records& records, const format::Stack& frame);
// Of a Python function.
FrameOwner OwnerOfFunction(const format::Records& records, const format::Site& site);

// For a frame of the program in a stack that runs through Python: whether it is in source that the
// user wrote, as opposed to an installed package.
bool IsUsersOwn(const format::Records& records, const format::Stack& frame);

// Whether a thread that is in this frame of Python waits for a queue, a socket or another thread.
bool IsBlockedInStandardLibrary(const format::Records& records, const format::Stack& frame);

// A Python file's path from the folder that it is imported from, if it is installed, which is how
// PyTorch's profiler gives it: "torch/nn/modules/module.py" or "queue.py".
absl::string_view ImportPath(absl::string_view file);

// Whether `frame` is the entry point of one of NVIDIA's libraries that was linked statically. The
// frames that it calls are in the program's own module, and often have no names.
bool EntersStaticLibrary(const format::Records& records, const format::Stack& frame);

// For each kernel, nvcc writes a stub that launches it, and a host function that calls the stub.
// That function has the kernel's name, file and line, and so looks like the program's own.
bool IsLaunchStub(const format::Records& records, const format::Stack& frame);
bool IsHostSideOfKernel(const format::Records& records, const format::Stack& frame,
                        const format::Stack& stub);

}  // namespace gpuscope::model
