// The probe's access to the CUDA driver, which is loaded at run time. If a driver call fails, the
// probe exits with an error.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <string>

// Stringifying in a second macro lets cuda.h first expand cuMemAlloc to cuMemAlloc_v2.
#define GPUSCOPE_DRIVER_SYMBOL(function) #function
#define GPUSCOPE_DRIVER_FUNCTION(function)                                      \
  [] {                                                                          \
    static const auto gpuscope_entry = reinterpret_cast<decltype(&(function))>( \
        ::gpuscope::probe::FindInDriver(GPUSCOPE_DRIVER_SYMBOL(function)));     \
    return gpuscope_entry;                                                      \
  }()

// Calls a driver function and checks its result, as in GPUSCOPE_CU(cuInit, (0)).
// NOLINTBEGIN(bugprone-macro-parentheses): `arguments` is a list in parentheses.
#define GPUSCOPE_CU(function, arguments) \
  ::gpuscope::probe::CheckDriver(GPUSCOPE_DRIVER_FUNCTION(function) arguments, #function)
// NOLINTEND(bugprone-macro-parentheses)

namespace gpuscope::probe {

void* FindInDriver(const char* symbol);
void CheckDriver(CUresult result, const char* function);

// Also initialises CUDA.
int CountDevices();

// 32 hexadecimal digits.
std::string UuidText(const CUuuid& uuid);
std::string UuidOfDevice(int ordinal);

// A device's primary context, made current, with a stream and the spin kernel. What it creates
// lasts as long as the process.
class Gpu {
 public:
  explicit Gpu(int ordinal = 0);

  CUdevice device() const { return device_; }
  CUstream stream() const { return stream_; }

  // Only needed on threads other than the one that constructed the Gpu.
  void MakeCurrent() const;
  // Queues a kernel that lasts this long.
  void Spin(int64_t duration_ns) const;
  void Wait() const;
  bool IsBusy() const;
  CUevent RecordEvent() const;
  CUgraph Capture(const std::function<void()>& queue_work) const;
  void Replay(CUgraphExec graph) const;

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  CUfunction spin_ = nullptr;
};

CUgraphExec Instantiate(CUgraph graph);

}  // namespace gpuscope::probe
