// Asks NVML, which comes with the driver, how much device memory is in use.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace gpuscope::runtime {

struct UsedMemory {
  uint64_t bytes = 0;
  bool device_wide = false;
};

// For one thread. Any call may take long, or hang. NVML is never shut down: the host may use it.
class Nvml {
 public:
  struct Device {
    void* handle = nullptr;
    bool has_listed_process = false;
  };

  // Empty if NVML is not there. It uses the loader, and calls nothing in NVML.
  static std::optional<Nvml> Load();
  // Call once, before the two below. Returns false if NVML does not start.
  bool Start() const { return init_() == 0; }

  // The device with this CUDA ordinal, by its UUID: NVML has an order of its own. CUDA must be up.
  std::optional<Device> Find(uint32_t ordinal) const;

  // This process's usage if NVML lists the process, and otherwise the whole device's. Once NVML has
  // listed it, device-wide values are never returned, so that a series does not mix the two.
  std::optional<UsedMemory> Read(Device& device);

 private:
  // Copied from nvml.h, which is not among CUDA's basic headers. NVML's functions return 0 for
  // success.
  struct Memory {  // nvmlMemory_t
    uint64_t total_bytes;
    uint64_t free_bytes;
    uint64_t used_bytes;
  };
  struct Process {  // nvmlProcessInfo_v2_t
    uint32_t pid;
    uint64_t used_bytes;
    uint32_t gpu_instance;
    uint32_t compute_instance;
  };

  bool Bind();
  std::optional<uint64_t> ProcessUsedBytes(void* handle);

  int (*device_uuid_)(unsigned char* uuid, int ordinal) = nullptr;  // the CUDA driver's
  int (*init_)() = nullptr;
  int (*handle_by_uuid_)(const char* uuid, void** handle) = nullptr;
  int (*memory_info_)(void* handle, Memory* memory) = nullptr;
  int (*running_processes_)(void* handle, uint32_t* count, Process* processes) = nullptr;
  std::vector<Process> processes_;
};

}  // namespace gpuscope::runtime
