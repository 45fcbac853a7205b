#include "runtime/nvml/nvml.h"

#include <dlfcn.h>
#include <unistd.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "runtime/os/find_function.h"

namespace gpuscope::runtime {
namespace {

constexpr size_t kUuidBytes = 16;

std::string UuidText(const unsigned char* uuid) {
  std::string text;
  for (size_t i = 0; i < kUuidBytes; ++i) {
    const bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
    absl::StrAppend(&text, starts_group ? "-" : "", absl::Hex(uuid[i], absl::kZeroPad2));
  }
  return text;
}

}  // namespace

std::optional<Nvml> Nvml::Load() {
  Nvml nvml;
  if (!nvml.Bind()) return std::nullopt;
  return nvml;
}

bool Nvml::Bind() {
  // Under MIG, only this version gives the instance's UUID.
  if (!FindFunction(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuDeviceGetUuid_v2",
                    device_uuid_))
    return false;
  void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  FindFunction(library, "nvmlDeviceGetComputeRunningProcesses_v3", running_processes_);
  return FindFunction(library, "nvmlInit_v2", init_) &&
         FindFunction(library, "nvmlDeviceGetHandleByUUID", handle_by_uuid_) &&
         FindFunction(library, "nvmlDeviceGetMemoryInfo", memory_info_);
}

std::optional<Nvml::Device> Nvml::Find(uint32_t ordinal) const {
  unsigned char uuid[kUuidBytes];
  if (device_uuid_(uuid, static_cast<int>(ordinal)) != 0) return std::nullopt;
  for (const char* kind : {"GPU-", "MIG-"}) {
    Device device;
    if (handle_by_uuid_((kind + UuidText(uuid)).c_str(), &device.handle) == 0) return device;
  }
  return std::nullopt;
}

// In a container NVML may list no process, or give the ids that they have outside it.
std::optional<uint64_t> Nvml::ProcessUsedBytes(void* handle) {
  constexpr uint32_t kMaxProcesses = 512;
  constexpr uint64_t kNotAvailable = UINT64_MAX;
  processes_.resize(kMaxProcesses);
  uint32_t count = kMaxProcesses;
  if (running_processes_ == nullptr || running_processes_(handle, &count, processes_.data()) != 0 ||
      count > kMaxProcesses) {
    return std::nullopt;
  }
  processes_.resize(count);
  const auto pid = static_cast<uint32_t>(getpid());
  for (const Process& process : processes_) {
    if (process.pid == pid && process.used_bytes != kNotAvailable) return process.used_bytes;
  }
  return std::nullopt;
}

std::optional<UsedMemory> Nvml::Read(Device& device) {
  if (const std::optional<uint64_t> bytes = ProcessUsedBytes(device.handle)) {
    device.has_listed_process = true;
    return UsedMemory{*bytes, /*device_wide=*/false};
  }
  Memory memory{};
  if (device.has_listed_process || memory_info_(device.handle, &memory) != 0) return std::nullopt;
  return UsedMemory{memory.used_bytes, /*device_wide=*/true};
}

}  // namespace gpuscope::runtime
