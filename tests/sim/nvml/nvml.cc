// libnvidia-ml: used memory, by device and by process. It sees every device in physical order,
// whatever CUDA_VISIBLE_DEVICES says. The types are those of nvml.h, which not every toolkit has.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "core/clock.h"
#include "core/devices.h"
#include "core/settings.h"
#include "unmodelled/unmodelled.h"

namespace sim {
namespace {

enum Result {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
};

struct Memory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct ProcessInfo {
  unsigned int pid;
  unsigned long long used_memory;
  unsigned int gpu_instance_id = UINT32_MAX;
  unsigned int compute_instance_id = UINT32_MAX;
};

// What the oldest form of the query gives.
struct ProcessInfoV1 {
  unsigned int pid;
  unsigned long long used_memory;

  ProcessInfoV1& operator=(const ProcessInfo& info) {
    pid = info.pid;
    used_memory = info.used_memory;
    return *this;
  }
};

constexpr uint64_t kContextBytes = uint64_t{256} << 20;
constexpr unsigned int kForeignPid = 1 << 23;  // Above any that Linux gives out.

std::atomic<bool> initialized{false};
char handles[kMaxDevices];

std::string UuidText(uint32_t physical_index) {
  std::string text = GetSettings().mig ? "MIG" : "GPU";
  const CUuuid uuid = DeviceUuid(physical_index);
  for (int i = 0; i < 16; ++i) {
    char digits[3];
    std::snprintf(digits, sizeof digits, "%02x", static_cast<unsigned char>(uuid.bytes[i]));
    text.append(i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "").append(digits);
  }
  return text;
}

Result CheckQuery(const char* handle, const void* answer) {
  if (!initialized) return kUninitialized;
  if (GetSettings().nvml == NvmlState::kHangs) SleepUntil(kNeverNs);
  const bool known = handle >= handles && handle < handles + GetSettings().device_count;
  return known && answer != nullptr ? kSuccess : kInvalidArgument;
}

// Device N is shared with a neighbour that holds N + 1 GiB.
std::vector<ProcessInfo> ProcessesOn(const char* handle) {
  const auto physical_index = static_cast<uint32_t>(handle - handles);
  std::vector<ProcessInfo> processes = {{kForeignPid, uint64_t{physical_index + 1} << 30}};
  Transaction machine;
  for (const Device& device : machine->devices) {
    if (device.physical_index != physical_index || device.context_id == 0) continue;
    const bool renumbered = GetSettings().nvml == NvmlState::kOtherPids;
    processes.push_back(
        {getpid() + (renumbered ? kForeignPid : 0), kContextBytes + device.used_bytes});
  }
  return processes;
}

template <typename Info>
Result ListProcesses(const char* handle, unsigned int* count, Info* infos) {
  if (const Result result = CheckQuery(handle, count); result != kSuccess) return result;
  const std::vector<ProcessInfo> processes = ProcessesOn(handle);
  const bool fits = *count >= processes.size();
  *count = static_cast<unsigned int>(processes.size());
  if (!fits) return kInsufficientSize;
  if (infos == nullptr) return kInvalidArgument;
  for (ProcessInfo process : processes) {
    if (GetSettings().nvml == NvmlState::kNoSizes) process.used_memory = UINT64_MAX;
    *infos++ = process;
  }
  return kSuccess;
}

}  // namespace

extern "C" {

Result nvmlInit_v2() {
  if (GetSettings().nvml == NvmlState::kFails) return kDriverNotLoaded;
  if (GetSettings().nvml == NvmlState::kHangsAtStart) SleepUntil(kNeverNs);
  initialized = true;
  return kSuccess;
}

Result nvmlInit() { return nvmlInit_v2(); }

Result nvmlSystemGetCudaDriverVersion_v2(int* version) {
  if (version == nullptr) return kInvalidArgument;
  *version = GetSettings().driver_version;
  return kSuccess;
}

Result nvmlDeviceGetCount_v2(unsigned int* count) {
  if (!initialized) return kUninitialized;
  if (count == nullptr) return kInvalidArgument;
  *count = GetSettings().device_count;
  return kSuccess;
}

// The id is "domain:bus:device.function", and device N is on bus N + 1.
Result nvmlDeviceGetHandleByPciBusId_v2(const char* id, char** handle) {
  if (!initialized) return kUninitialized;
  const char* colon = id != nullptr ? std::strchr(id, ':') : nullptr;
  if (colon == nullptr || handle == nullptr) return kInvalidArgument;
  const long index = std::strtol(colon + 1, nullptr, 16) - 1;
  if (index < 0 || index >= GetSettings().device_count) return kNotFound;
  *handle = &handles[index];
  return kSuccess;
}

Result nvmlDeviceGetHandleByUUID(const char* uuid, char** handle) {
  if (!initialized) return kUninitialized;
  if (uuid == nullptr || handle == nullptr) return kInvalidArgument;
  for (int index = 0; index < GetSettings().device_count; ++index) {
    if (UuidText(index) != uuid) continue;
    *handle = &handles[index];
    return kSuccess;
  }
  return kNotFound;
}

Result nvmlDeviceGetMemoryInfo(const char* handle, Memory* memory) {
  if (const Result result = CheckQuery(handle, memory); result != kSuccess) return result;
  uint64_t used_bytes = 0;
  for (const ProcessInfo& process : ProcessesOn(handle)) used_bytes += process.used_memory;
  used_bytes = std::min(used_bytes, kDeviceMemoryBytes);
  *memory = {kDeviceMemoryBytes, kDeviceMemoryBytes - used_bytes, used_bytes};
  return kSuccess;
}

Result nvmlDeviceGetComputeRunningProcesses(const char* handle, unsigned int* count,
                                            ProcessInfoV1* infos) {
  return ListProcesses(handle, count, infos);
}

Result nvmlDeviceGetComputeRunningProcesses_v3(const char* handle, unsigned int* count,
                                               ProcessInfo* infos) {
  return ListProcesses(handle, count, infos);
}

}  // extern "C"

// PyTorch looks these up before it uses any of NVML.
SIM_UNMODELLED(nvmlDeviceGetNvLinkRemoteDeviceType, kNotSupported)
SIM_UNMODELLED(nvmlDeviceGetNvLinkRemotePciInfo_v2, kNotSupported)

}  // namespace sim
