// Queries the CUDA driver without ever initializing it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace gpuscope::runtime {

// Loads libcuda.so.1 if need be. Fails if there is none, or only the toolkit's link-time stub.
// Not from inside InitializeInjection.
absl::StatusOr<uint32_t> DriverVersion();

// These two load nothing. Not from inside InitializeInjection.
bool CudaHasStarted();
bool CudaHasShutDown();

// The file of a library that is already in the process, or "". Calls nothing in it.
std::string LoadedLibraryPath(const std::string& soname);

}  // namespace gpuscope::runtime
