// Queries the CUDA driver without ever initializing it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace gpuscope::runtime {

// Only finding the driver uses the loader. Its queries are not for use inside InitializeInjection.
class CudaDriver {
 public:
  // The driver that is already in the process. If there is none, CUDA has not started.
  static CudaDriver Find();

  bool HasStarted() const;
  bool HasShutDown() const;
  absl::StatusOr<uint32_t> Version() const;

 private:
  int CountDevices() const;

  int (*get_version_)(int* version) = nullptr;
  int (*get_device_count_)(int* count) = nullptr;
};

// Loads libcuda.so.1 if need be. Fails if there is none, or only the toolkit's link-time stub.
// Not from inside InitializeInjection.
absl::StatusOr<uint32_t> DriverVersion();

// The file of a library that is already in the process, or "". Calls nothing in it.
std::string LoadedLibraryPath(const std::string& soname);

}  // namespace gpuscope::runtime
