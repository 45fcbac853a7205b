// Sets the variables that make CUDA and NVTX call this library as they start. This is the one
// change that the library makes to its host's environment.
#pragma once

#include <string>

#include "core/base/settings.h"

namespace gpuscope::runtime {

// `library` is this library's file. A variable that already has a value is left alone. So are both
// if the process has other threads, since a getenv on one of those could crash, unless it is
// Python that loads the library. If it leaves them for the threads' sake, it says what will be
// missing, and notes in `settings` if NVTX is.
void SetInjectionVariables(const std::string& library, base::Settings& settings);

// Whether CUDA_INJECTION64_PATH names this library.
bool DriverWillCall();

}  // namespace gpuscope::runtime
