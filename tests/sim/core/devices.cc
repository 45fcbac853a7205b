#include "core/devices.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <utility>

#include "core/life_cycle.h"
#include "core/publish.h"
#include "core/settings.h"
#include "core/streams.h"

namespace sim {
namespace {

std::atomic<int> device_count{0};
thread_local Device* bound_device = nullptr;

// As in CUDA, the list ends before its first entry that is not a device.
std::vector<uint32_t> VisibleDevices() {
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  const uint32_t installed = GetSettings().device_count;
  std::vector<uint32_t> visible;
  if (list == nullptr) {
    while (visible.size() < installed) visible.push_back(static_cast<uint32_t>(visible.size()));
    return visible;
  }
  std::istringstream entries(list);
  for (uint32_t index = 0; entries >> index && index < installed; entries.ignore()) {
    if (std::count(visible.begin(), visible.end(), index) > 0) break;
    visible.push_back(index);
  }
  return visible;
}

CUpti_ActivityDevice5 DeviceRecord(uint32_t id, uint32_t physical_index, bool visible) {
  CUpti_ActivityDevice5 record{};
  record.kind = CUPTI_ACTIVITY_KIND_DEVICE;
  record.flags = CUPTI_ACTIVITY_FLAG_DEVICE_CONCURRENT_KERNELS;
  record.id = id;
  record.name = kDeviceName;
  record.uuid = DeviceUuid(physical_index);
  record.isCudaVisible = visible;
  if (GetSettings().mig) {
    // As before CUPTI 12.8: `uuid` is that of the GPU which the instances share.
    record.isMigEnabled = 1;
    record.gpuInstanceId = physical_index;
    record.migUuid = std::exchange(record.uuid, DeviceUuid(kMaxDevices));
  }
  record.globalMemorySize = kDeviceMemoryBytes;
  record.globalMemoryBandwidth = 1'000'000'000;  // In kB/s.
  record.l2CacheSize = DeviceAttribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  record.numThreadsPerWarp = DeviceAttribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  record.coreClockRate = DeviceAttribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  record.numMultiprocessors = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  record.maxWarpsPerMultiprocessor =
      DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) /
      record.numThreadsPerWarp;
  record.maxSharedMemoryPerMultiprocessor =
      DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  record.maxSharedMemoryPerBlock = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  record.maxRegistersPerBlock = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  record.maxRegistersPerMultiprocessor = record.maxRegistersPerBlock;
  record.maxThreadsPerBlock = DeviceAttribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  record.computeCapabilityMajor = DeviceAttribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  record.computeCapabilityMinor = DeviceAttribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  return record;
}

void EmitDevices(Transaction& machine) {
  const uint32_t installed = GetSettings().device_count;
  std::vector<bool> visible(installed);
  for (const Device& device : machine->devices) {
    visible[device.physical_index] = true;
    machine.Defer([&device] { Emit(DeviceRecord(device.ordinal, device.physical_index, true)); });
  }
  // How hidden devices are numbered is not documented. By default their ids can clash with
  // ordinals.
  uint32_t next_id = device_count;
  for (uint32_t index = 0; index < installed; ++index) {
    if (visible[index]) continue;
    const uint32_t id = GetSettings().hidden_devices_come_last ? next_id++ : index;
    machine.Defer([id, index] { Emit(DeviceRecord(id, index, false)); });
  }
}

void EmitContext(Transaction& machine, const Device& device) {
  if (!GetSettings().context_records) return;
  CUpti_ActivityContext3 record{};
  record.kind = CUPTI_ACTIVITY_KIND_CONTEXT;
  record.contextId = device.context_id;
  record.deviceId = device.ordinal;
  record.computeApiKind = CUPTI_ACTIVITY_COMPUTE_API_CUDA;
  record.nullStreamId = kLegacyStreamId;
  machine.Defer([record] { Emit(record); });
}

}  // namespace

void CreateDevices() {
  Transaction machine;
  for (const uint32_t physical_index : VisibleDevices()) {
    Device& device = machine->devices.emplace_back();
    device.ordinal = device_count++;
    device.physical_index = physical_index;
  }
}

int DeviceCount() { return device_count; }

Device& DeviceAt(Transaction& machine, int ordinal) {
  Require(ordinal >= 0 && ordinal < device_count, CUDA_ERROR_INVALID_DEVICE);
  return machine->devices[ordinal];
}

Device& DeviceOf(Transaction& machine, CUcontext context) {
  for (Device& device : machine->devices) {
    if (device.Context() == context) return device;
  }
  throw Failure{CUDA_ERROR_INVALID_CONTEXT};
}

Device& WithContext(Transaction& machine, Device& device) {
  if (device.context_id != 0) return device;
  device.context_id = ++machine->last_context_id;
  machine.Defer([context = device.Context()] {
    NotifyResource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, {context, {}, nullptr});
  });
  EmitContext(machine, device);
  CreateLegacyStream(machine, device);
  return device;
}

Device* BoundDevice() { return bound_device; }

void BindDevice(Device* device) { bound_device = device; }

Device& CurrentDevice(Transaction& machine) {
  if (bound_device == nullptr) {
    Require(CurrentCall().runtime, CUDA_ERROR_INVALID_CONTEXT);
    bound_device = &WithContext(machine, DeviceAt(machine, 0));
  }
  return *bound_device;
}

CUuuid DeviceUuid(uint32_t physical_index) {
  CUuuid uuid{};
  std::memcpy(uuid.bytes, kDeviceName, sizeof kDeviceName);
  uuid.bytes[15] = static_cast<char>(physical_index);
  return uuid;
}

int DeviceAttribute(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 9;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return 132;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
      return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
      return 1'024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
      return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH:
      return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
      return 65'535;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return 2'048;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
      return 65'536;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
      return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return 227 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return 228 << 10;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
      return 50 << 20;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
      return 1'980'000;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT:
      return 512;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return 1;
    default:
      return 0;
  }
}

void EmitExisting(CUpti_ActivityKind kind) {
  if (GetPhase() != Phase::kRunning || IsReplaying()) return;
  Transaction machine;
  if (kind == CUPTI_ACTIVITY_KIND_DEVICE) EmitDevices(machine);
  if (kind == CUPTI_ACTIVITY_KIND_CONTEXT) {
    for (const Device& device : machine->devices) {
      if (device.context_id != 0) EmitContext(machine, device);
    }
  }
  if (kind == CUPTI_ACTIVITY_KIND_STREAM) {
    for (const auto& [handle, stream] : machine->streams) EmitStream(machine, *stream);
  }
}

}  // namespace sim
